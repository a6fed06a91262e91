// The host starts a go-between, which forks a worker and exits. The worker becomes the user, makes its checks, and
// turns into the command.
//
// A child of the host would send it SIGCHLD, turn up in its wait(), and be a zombie if it ended late. The go-between is
// cloned with no exit signal, and so is seen only by a wait that asks for clones. It leaves the worker to init.
//
// The host may have threads, so the worker takes no lock and allocates nothing. The host prepares all that it needs.
#include "hook.h"

#include <errno.h>
#include <fcntl.h>
#include <grp.h>
#include <limits.h>
#include <linux/keyctl.h>
#include <poll.h>
#include <sched.h>
#include <signal.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

// glibc's wrappers would try to reach the host's other threads, which the worker does not have.
#ifdef SYS_setresuid32
enum { set_groups = SYS_setgroups32, set_group = SYS_setresgid32, set_user = SYS_setresuid32 };
#else
enum { set_groups = SYS_setgroups, set_group = SYS_setresgid, set_user = SYS_setresuid };
#endif

enum { stack_size = 256 << 10 };

static const char password_helper[] = "/sbin/unix_chkpwd";
// The first byte of the worker's report, once its checks have passed. The command's standard error follows.
static const char starting[] = "+";

struct launch {
  const struct hook *hook;
  gid_t *groups;
  int group_count;
  int report;
  char setting_path[PATH_MAX];
  char home[PATH_MAX], user[LOGIN_NAME_MAX + sizeof "USER="], runtime_directory[64];
};

// The worker.

static bool write_text(int descriptor, const char *text, size_t length) {
  return write(descriptor, text, length) == (ssize_t)length;
}

static void reset_signals(void) {
  for (int number = 1; number < NSIG; number++) signal(number, SIG_DFL);
  // The host stops reading when its time is up.
  signal(SIGPIPE, SIG_IGN);
  sigset_t none;
  sigemptyset(&none);
  sigprocmask(SIG_SETMASK, &none, NULL);
}

// Leaves /dev/null as the input and output, and the report as standard error.
static bool reset_descriptors(int report) {
  // A host that has closed its standard descriptors gets those numbers for the pipe.
  int moved = fcntl(report, F_DUPFD, STDERR_FILENO + 1);
  if (moved < 0 || dup2(moved, STDERR_FILENO) < 0) return false;
  closefrom(STDERR_FILENO + 1);
  close(STDIN_FILENO);
  close(STDOUT_FILENO);
  return open("/dev/null", O_RDONLY) == STDIN_FILENO && open("/dev/null", O_WRONLY) == STDOUT_FILENO;
}

// A process possesses every key in its session keyring, whoever owns them. Tokens go to the user's keyring, which
// needs no link from the new one. Where keyrings are forbidden, the command cannot use the old one either.
static bool leave_session_keyring(void) {
  return syscall(SYS_keyctl, KEYCTL_JOIN_SESSION_KEYRING, NULL) >= 0 || errno == ENOSYS || errno == EPERM;
}

static bool become_user(const struct launch *launch) {
  uid_t user = launch->hook->user->pw_uid;
  // A screen locker that runs as the user cannot choose its groups, and the keyring is the user's own.
  gid_t group = getgid();
  if (geteuid() == 0) {
    group = launch->hook->user->pw_gid;
    if (!leave_session_keyring() || syscall(set_groups, launch->group_count, launch->groups) != 0) return false;
  }
  // Until the exec, this process has a copy of the host's memory, which the user must not read.
  return syscall(set_group, group, group, group) == 0 && syscall(set_user, user, user, user) == 0 &&
         prctl(PR_SET_DUMPABLE, 0) == 0;
}

// Makes standard input a pipe that holds `first`, and then a NUL and `second` if there is one. Two passwords fit in
// the smallest pipe.
static bool set_input(const char *first, const char *second) {
  int ends[2];
  if (pipe(ends) != 0) return false;
  bool is_written = !first || write_text(ends[1], first, strlen(first) + (second ? 1 : 0));
  if (second) is_written = is_written && write_text(ends[1], second, strlen(second));
  bool is_set = is_written && dup2(ends[0], STDIN_FILENO) == STDIN_FILENO;
  close(ends[0]);
  close(ends[1]);
  return is_set;
}

// A module cannot learn which other module passed. In Debian's common-auth a finger leads to the same line as a
// password does, with whatever was mistyped still in PAM_AUTHTOK. So pam_unix's own helper is asked again.
static bool is_users_password(const struct hook *hook) {
  char *words[] = {(char *)password_helper, hook->user->pw_name, "nonull", NULL};
  char *no_environment[] = {NULL};
  pid_t helper;
  int status;
  return set_input(hook->password, "") &&
         posix_spawn(&helper, password_helper, NULL, NULL, words, no_environment) == 0 &&
         waitpid(helper, &status, 0) == helper && status == 0;
}

static bool prepare_worker(const struct launch *launch) {
  const struct hook *hook = launch->hook;
  umask(077);
  // The end of the host's terminal or process group must not be the end of the command.
  if (setsid() < 0 || chdir("/") != 0) return false;
  reset_signals();
  if (!reset_descriptors(launch->report) || !become_user(launch)) return false;
  if (access(launch->setting_path, F_OK) != 0 || !is_users_password(hook)) return false;
  return set_input(hook->input[0], hook->input[1]);
}

static void wipe(const char *secret) {
  if (secret) explicit_bzero((char *)secret, strlen(secret));
}

// PATH is never searched: in a set-id host it is the caller's.
static const char *find_program(const struct hook *hook) {
  if (hook->program) return hook->program;
  return access("/usr/local/bin/enclave", X_OK) == 0 ? "/usr/local/bin/enclave" : "/usr/bin/enclave";
}

static _Noreturn void work(struct launch *launch) {
  const struct hook *hook = launch->hook;
  bool is_ready = prepare_worker(launch);
  // These are the fork's copies. libpam wipes the host's.
  wipe(hook->password);
  wipe(hook->input[0]);
  wipe(hook->input[1]);
  if (!is_ready) _exit(1);

  const char *program = find_program(hook);
  char *words[] = {(char *)program, "__login", (char *)hook->verb, NULL};
  char *environment[] = {launch->home, launch->user, launch->runtime_directory, "PATH=/usr/bin:/bin", NULL};
  write_text(STDERR_FILENO, starting, strlen(starting));
  execve(program, words, environment);
  const char failure[] = "Cannot run ";
  write_text(STDERR_FILENO, failure, strlen(failure));
  write_text(STDERR_FILENO, program, strlen(program));
  _exit(1);
}

// The go-between.

// It shares the host's memory while the calling thread stands still. _Fork runs none of the host's fork handlers.
static int go_between(void *launch) {
  if (_Fork() == 0) work(launch);
  return 0;
}

// The host.

static void run_go_between(struct launch *launch) {
  char *stack = mmap(NULL, stack_size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (stack == MAP_FAILED) return;
  // None of the host's handlers may run in the go-between or the worker.
  sigset_t all, previous;
  sigfillset(&all);
  pthread_sigmask(SIG_SETMASK, &all, &previous);
  pid_t child = clone(go_between, stack + stack_size, CLONE_VM | CLONE_VFORK, launch);
  if (child > 0) waitpid(child, NULL, __WALL);
  pthread_sigmask(SIG_SETMASK, &previous, NULL);
  munmap(stack, stack_size);
}

#define FORMAT(buffer, ...) ((size_t)snprintf(buffer, sizeof buffer, __VA_ARGS__) < sizeof buffer)

static bool describe_user(struct launch *launch) {
  const struct passwd *user = launch->hook->user;
  launch->group_count = NGROUPS_MAX;
  launch->groups = malloc(NGROUPS_MAX * sizeof(gid_t));
  return launch->groups && user->pw_dir[0] == '/' &&
         getgrouplist(user->pw_name, user->pw_gid, launch->groups, &launch->group_count) >= 0 &&
         FORMAT(launch->setting_path, "%s/.config/enclave/login", user->pw_dir) &&
         FORMAT(launch->home, "HOME=%s", user->pw_dir) && FORMAT(launch->user, "USER=%s", user->pw_name) &&
         // Before the first session it is not there yet. The command checks, and then uses /dev/shm.
         FORMAT(launch->runtime_directory, "XDG_RUNTIME_DIR=/run/user/%u", user->pw_uid);
}

static long long milliseconds_now(void) {
  struct timespec now;
  clock_gettime(CLOCK_MONOTONIC, &now);
  return now.tv_sec * 1000LL + now.tv_nsec / 1000000;
}

// The text is the user's to choose, and goes to the system's log and to root's terminal.
static void add_to_complaint(struct outcome *outcome, const char *bytes, size_t count) {
  size_t length = strlen(outcome->complaint);
  for (size_t index = 0; index < count && length < sizeof outcome->complaint - 1; index++) {
    char byte = bytes[index];
    bool is_plain = byte == '\n' || (byte >= ' ' && byte <= '~');
    outcome->complaint[length++] = is_plain ? byte : '?';
  }
}

static void read_report(int report, long long deadline, struct outcome *outcome) {
  for (long long left; !outcome->has_ended && (left = deadline - milliseconds_now()) > 0;) {
    struct pollfd wanted = {.fd = report, .events = POLLIN};
    if (poll(&wanted, 1, (int)left) <= 0) continue;
    char bytes[256];
    ssize_t count = read(report, bytes, sizeof bytes);
    if (count < 0 && errno == EINTR) continue;
    if (count <= 0) {
      outcome->has_ended = true;
    } else if (outcome->has_started) {
      add_to_complaint(outcome, bytes, count);
    } else if (bytes[0] == starting[0]) {
      outcome->has_started = true;
      add_to_complaint(outcome, bytes + 1, count - 1);
    }
  }
}

struct outcome hook_run(const struct hook *hook) {
  long long deadline = milliseconds_now() + hook->seconds_to_wait * 1000LL;
  struct outcome outcome = {0};
  struct launch launch = {.hook = hook};
  int ends[2];
  if (describe_user(&launch) && pipe2(ends, O_CLOEXEC) == 0) {
    launch.report = ends[1];
    run_go_between(&launch);
    close(ends[1]);
    read_report(ends[0], deadline, &outcome);
    close(ends[0]);
  }
  free(launch.groups);
  return outcome;
}
