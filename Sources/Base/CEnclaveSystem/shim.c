#define _GNU_SOURCE

#include "CEnclaveSystem.h"

#include <errno.h>
#include <fcntl.h>
#include <sched.h>
#include <signal.h>
#include <spawn.h>
#include <stdio.h>
#include <sys/wait.h>
#include <linux/magic.h>
#include <sys/vfs.h>
#include <unistd.h>

int enclave_open_unnamed(const char *directory, unsigned mode) {
  return open(directory, O_TMPFILE | O_WRONLY | O_CLOEXEC, mode);
}

int enclave_open_path(const char *directory) { return open(directory, O_PATH | O_DIRECTORY | O_CLOEXEC); }

int enclave_rename_new(const char *from, const char *to) {
  if (renameat2(AT_FDCWD, from, AT_FDCWD, to, RENAME_NOREPLACE) == 0) return 0;
  if (errno != EINVAL && errno != ENOSYS) return -1;
  // NFS lacks the flag, but its links are exclusive too.
  if (link(from, to) != 0) return -1;
  unlink(from);
  return 0;
}

void enclave_start_writeback(int descriptor) { sync_file_range(descriptor, 0, 0, SYNC_FILE_RANGE_WRITE); }

int enclave_usable_cores(void) {
  cpu_set_t allowed;
  return sched_getaffinity(0, sizeof allowed, &allowed) == 0 ? CPU_COUNT(&allowed) : (int)sysconf(_SC_NPROCESSORS_ONLN);
}

int enclave_pipe(int ends[2]) { return pipe2(ends, O_CLOEXEC); }

char *const *enclave_environment(void) { return environ; }

static int plan_files(posix_spawn_file_actions_t *actions, const int descriptors[], int count, bool close_others,
                      const char *directory) {
  int error = 0;
  for (int target = 0; target < count && !error; target++) {
    if (descriptors[target] >= 0) {
      error = posix_spawn_file_actions_adddup2(actions, descriptors[target], target);
    } else if (target <= STDERR_FILENO) {
      error = posix_spawn_file_actions_addopen(actions, target, "/dev/null", O_RDWR, 0);
    } else if (close_others) {
      error = posix_spawn_file_actions_addclose(actions, target);
    }
  }
  if (!error && close_others) error = posix_spawn_file_actions_addclosefrom_np(actions, count);
  if (!error && directory) error = posix_spawn_file_actions_addchdir_np(actions, directory);
  return error;
}

static int plan_signals(posix_spawnattr_t *attributes, bool new_session, bool keep_ignored) {
  sigset_t none, reset;
  sigemptyset(&none);
  sigemptyset(&reset);
  // A program that ignores these two does so for its own sake.
  sigaddset(&reset, SIGPIPE);
  sigaddset(&reset, SIGXFSZ);
  if (!keep_ignored) sigfillset(&reset);
  short flags = POSIX_SPAWN_SETSIGMASK | POSIX_SPAWN_SETSIGDEF | (new_session ? POSIX_SPAWN_SETSID : 0);
  int error = posix_spawnattr_setsigmask(attributes, &none);
  if (!error) error = posix_spawnattr_setsigdefault(attributes, &reset);
  if (!error) error = posix_spawnattr_setflags(attributes, flags);
  return error;
}

int enclave_spawn(const char *path, char *const arguments[], char *const environment[], const int descriptors[],
                  int count, bool close_others, const char *directory, bool new_session, bool keep_ignored) {
  posix_spawn_file_actions_t actions;
  posix_spawnattr_t attributes;
  pid_t child = -1;
  // glibc's initialisers only clear memory, and cannot fail.
  posix_spawn_file_actions_init(&actions);
  posix_spawnattr_init(&attributes);
  int error = plan_files(&actions, descriptors, count, close_others, directory);
  if (!error) error = plan_signals(&attributes, new_session, keep_ignored);
  if (!error) error = posix_spawn(&child, path, &actions, &attributes, arguments, environment);
  posix_spawnattr_destroy(&attributes);
  posix_spawn_file_actions_destroy(&actions);
  errno = error;
  return error ? -1 : child;
}

int enclave_child_status(int child, bool block, int *status) {
  siginfo_t info = {0};
  if (waitid(P_PID, (id_t)child, &info, WEXITED | WNOWAIT | (block ? 0 : WNOHANG)) != 0) return -1;
  if (info.si_pid == 0) return 0;
  *status = info.si_code == CLD_EXITED ? info.si_status : 128 + info.si_status;
  return 1;
}

bool enclave_is_in_sysfs(const char *path) {
  struct statfs system;
  return statfs(path, &system) == 0 && system.f_type == SYSFS_MAGIC;
}
