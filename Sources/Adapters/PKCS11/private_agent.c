// Starts `enclave agent --stdio` in a way that the host cannot notice.
//
// A child of the host would send it SIGCHLD, turn up in its wait(), and be a zombie if it ended after dlclose. So a
// go-between starts the agent and exits, which leaves the agent to init. The go-between is cloned with no exit signal,
// and so is seen only by a wait that asks for clones.
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <sched.h>
#include <signal.h>
#include <spawn.h>
#include <stdlib.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include "agent.h"

enum { go_between_stack_size = 256 << 10 };

static char program_beside_module[PATH_MAX + sizeof "enclave"];

struct launch {
  const char *program;
  char **environment;
  posix_spawn_file_actions_t descriptors;
  posix_spawnattr_t attributes;
};

// At loading, since the module's path may be relative and the host may change its folder later.
void private_agent_note_folder(void) {
  Dl_info module;
  if (dladdr(program_beside_module, &module) && realpath(module.dli_fname, program_beside_module)) {
    strcpy(strrchr(program_beside_module, '/') + 1, "enclave");
  } else {
    program_beside_module[0] = '\0';
  }
}

// PATH is never searched: nginx and cron have next to none, and in a set-id host it is the caller's.
static const char *find_program(void) {
  const char *places[] = {program_beside_module, "/usr/local/bin/enclave", "/usr/bin/enclave"};
  for (size_t index = 0; index < COUNT_OF(places); index++) {
    if (access(places[index], X_OK) == 0) return places[index];
  }
  return NULL;
}

static bool prepare(struct launch *launch, int socket) {
  sigset_t all, none;
  sigfillset(&all);
  sigemptyset(&none);
  short flags = POSIX_SPAWN_SETSIGDEF | POSIX_SPAWN_SETSIGMASK;
  launch->environment = environ;
  if (getauxval(AT_SECURE)) {
    // Variables can name programs for the agent to run. So it gets none of the caller's, and none of the host's rights.
    static char *bare_environment[] = {"PATH=/usr/bin:/bin", NULL};
    launch->environment = bare_environment;
    flags |= POSIX_SPAWN_RESETIDS;
  }
  return posix_spawnattr_setflags(&launch->attributes, flags) == 0 &&
         posix_spawnattr_setsigdefault(&launch->attributes, &all) == 0 &&
         posix_spawnattr_setsigmask(&launch->attributes, &none) == 0 &&
         posix_spawn_file_actions_adddup2(&launch->descriptors, socket, STDIN_FILENO) == 0 &&
         posix_spawn_file_actions_addopen(&launch->descriptors, STDOUT_FILENO, "/dev/null", O_WRONLY, 0) == 0 &&
         posix_spawn_file_actions_adddup2(&launch->descriptors, STDOUT_FILENO, STDERR_FILENO) == 0 &&
         posix_spawn_file_actions_addclosefrom_np(&launch->descriptors, STDERR_FILENO + 1) == 0;
}

// It shares the host's memory while the calling thread stands still. posix_spawn takes no lock and allocates nothing.
static int go_between(void *argument) {
  struct launch *launch = argument;
  char *words[] = {(char *)launch->program, "agent", "--stdio", NULL};
  pid_t agent;
  return posix_spawn(&agent, launch->program, &launch->descriptors, &launch->attributes, words, launch->environment);
}

static bool run_go_between(struct launch *launch) {
  char *stack = mmap(NULL, go_between_stack_size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (stack == MAP_FAILED) return false;
  // None of the host's handlers may run in the go-between.
  sigset_t all, previous;
  sigfillset(&all);
  pthread_sigmask(SIG_SETMASK, &all, &previous);
  pid_t child = clone(go_between, stack + go_between_stack_size, CLONE_VM | CLONE_VFORK, launch);
  pthread_sigmask(SIG_SETMASK, &previous, NULL);

  // If the host has reaped it after all, the socket will show whether there is an agent.
  int status = 0;
  while (child > 0 && waitpid(child, &status, __WALL) < 0 && errno == EINTR) continue;
  munmap(stack, go_between_stack_size);
  return child > 0 && status == 0;
}

bool private_agent_start(int socket) {
  struct launch launch = {.program = find_program()};
  if (!launch.program) return false;
  posix_spawn_file_actions_init(&launch.descriptors);
  posix_spawnattr_init(&launch.attributes);
  bool has_started = prepare(&launch, socket) && run_go_between(&launch);
  posix_spawn_file_actions_destroy(&launch.descriptors);
  posix_spawnattr_destroy(&launch.attributes);
  return has_started;
}
