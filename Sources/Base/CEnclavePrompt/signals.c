#define _GNU_SOURCE

#include "CEnclavePrompt.h"

#include <errno.h>
#include <signal.h>
#include <stdatomic.h>
#include <sys/eventfd.h>
#include <unistd.h>

enum { standard_signals = 32 };

// Never closed: a handler on another thread may be about to write to it.
static atomic_int bell = -1;
static atomic_uint caught;
static struct sigaction previous[standard_signals];

static void note(int number) {
  atomic_fetch_or(&caught, 1u << number);
  enclave_signals_ring();
}

int enclave_signals_bell(void) {
  if (bell < 0) bell = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
  return bell;
}

void enclave_signals_ring(void) {
  int error = errno;
  eventfd_write(bell, 1);
  errno = error;
}

void enclave_signals_catch(int number) {
  if (sigaction(number, NULL, &previous[number]) != 0 || previous[number].sa_handler == SIG_IGN) return;
  struct sigaction ours = {.sa_handler = note, .sa_flags = SA_RESTART};
  sigaction(number, &ours, NULL);
}

void enclave_signals_release(int number) {
  struct sigaction now;
  // The program may have installed a handler of its own meanwhile.
  if (sigaction(number, NULL, &now) == 0 && now.sa_handler == note) sigaction(number, &previous[number], NULL);
}

unsigned enclave_signals_caught(void) {
  eventfd_t count;
  eventfd_read(bell, &count);
  return caught;
}

void enclave_signals_discard(int number) { atomic_fetch_and(&caught, ~(1u << number)); }

void enclave_signals_deliver(int number) {
  if (!(atomic_fetch_and(&caught, ~(1u << number)) & 1u << number)) return;
  if (previous[number].sa_handler != SIG_DFL) {
    kill(getpid(), number);
    return;
  }
  // Sent to this very thread, the signal has stopped or ended the process before the caller can go on.
  sigset_t one, mask;
  sigemptyset(&one);
  sigaddset(&one, number);
  pthread_sigmask(SIG_UNBLOCK, &one, &mask);
  raise(number);
  pthread_sigmask(SIG_SETMASK, &mask, NULL);
}
