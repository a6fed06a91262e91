// The drafts that have a name, listed where a signal handler can reach them.
#include "CEnclaveSystem.h"

#include <signal.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { slot_count = 64 };

// Whoever takes a path out of its slot owns it.
static char *_Atomic slots[slot_count];
static atomic_bool may_catch_signals;

void enclave_drafts_remove_all(void) {
  for (int slot = 0; slot < slot_count; slot++) {
    char *path = atomic_exchange(&slots[slot], NULL);
    if (path) unlink(path);
  }
}

// The signal is blocked until this returns, and then ends the process as it would have.
static void remove_and_end(int number) {
  enclave_drafts_remove_all();
  signal(number, SIG_DFL);
  raise(number);
}

static bool ends_a_process(int number) {
  const int harmless[] = {SIGCHLD, SIGCONT, SIGTSTP, SIGTTIN, SIGTTOU, SIGURG, SIGWINCH};
  for (size_t index = 0; index < sizeof harmless / sizeof *harmless; index++) {
    if (number == harmless[index]) return false;
  }
  return true;
}

// A signal that is ignored, as under nohup, or that has a handler, stays as it is.
static void catch_ending_signals(void) {
  struct sigaction ours = {.sa_handler = remove_and_end}, present;
  sigfillset(&ours.sa_mask);
  for (int number = 1; number <= SIGRTMAX; number++) {
    if (ends_a_process(number) && sigaction(number, NULL, &present) == 0 && present.sa_handler == SIG_DFL)
      sigaction(number, &ours, NULL);
  }
}

void enclave_drafts_allow_signal_handlers(void) { may_catch_signals = true; }

int enclave_drafts_add(const char *path) {
  if (!may_catch_signals) return -1;
  catch_ending_signals();
  char *copy = strdup(path);
  for (int slot = 0; slot < slot_count; slot++) {
    char *vacant = NULL;
    if (atomic_compare_exchange_strong(&slots[slot], &vacant, copy)) return slot;
  }
  free(copy);
  return -1;
}

void enclave_drafts_forget(int slot) {
  if (slot >= 0) free(atomic_exchange(&slots[slot], NULL));
}
