#define _GNU_SOURCE

#include "CEnclaveSystem.h"

#include <errno.h>
#include <linux/keyctl.h>
#include <sys/syscall.h>
#include <unistd.h>

// Everything for the key's user, and nothing for whoever merely possesses it: a shell started with `su` keeps the
// session keyring of the user before, and so possesses that user's keys.
static const long user_alone = 0x003f0000;

static long keyctl(long operation, long first, long second, long third) {
  return syscall(SYS_keyctl, operation, first, second, third, 0L);
}

int enclave_keyring_put(const char *name, const void *value, size_t length, unsigned seconds) {
  // A new key obeys only its possessor, and a service does not possess what is in the user keyring. A thread always
  // possesses its own keyring, and nobody else sees the key there before it has its timeout.
  long key = syscall(SYS_add_key, "user", name, value, length, (long)KEY_SPEC_THREAD_KEYRING);
  if (key < 0) return -1;
  bool failed = keyctl(KEYCTL_SET_TIMEOUT, key, seconds, 0) < 0 || keyctl(KEYCTL_SETPERM, key, user_alone, 0) < 0 ||
                keyctl(KEYCTL_LINK, key, KEY_SPEC_USER_KEYRING, 0) < 0;
  int error = errno;
  keyctl(KEYCTL_UNLINK, key, KEY_SPEC_THREAD_KEYRING, 0);
  errno = error;
  return failed ? -1 : 0;
}

int enclave_keyring_find(const char *name) {
  return (int)keyctl(KEYCTL_SEARCH, KEY_SPEC_USER_KEYRING, (long)"user", (long)name);
}

long enclave_keyring_read(int key, void *buffer, size_t capacity) {
  return keyctl(KEYCTL_READ, key, (long)buffer, (long)capacity);
}

int enclave_keyring_remove(int key) {
  // Revoking frees the content at once; unlinking alone leaves that to the kernel's collector.
  long revoked = keyctl(KEYCTL_REVOKE, key, 0, 0);
  return keyctl(KEYCTL_UNLINK, key, KEY_SPEC_USER_KEYRING, 0) == 0 || revoked == 0 ? 0 : -1;
}
