// Preloaded into the command. It logs each file operation under FAULT_ROOT to FAULT_LOG, and spoils number FAULT_STEP:
//   EIO     that call fails
//   ENOSPC  a write gets half way, and every call that takes space fails until the file FAULT_RELIEF exists
//   kill    a write gets half way, any other call does not start, and the process is killed
#define _GNU_SOURCE

#include <dirent.h>
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <linux/keyctl.h>
#include <signal.h>
#include <stdarg.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#define REAL(name) ((__typeof__(&name))dlsym(RTLD_NEXT, #name))

static _Atomic int steps;
static _Atomic bool is_full;

static bool is_kind(const char *kind) { return strcmp(getenv("FAULT_KIND"), kind) == 0; }

// Counts a call, and says whether it is the one to spoil.
static bool is_due(const char *verb, const char *path) {
  const char *root = getenv("FAULT_ROOT");
  if (!root || !*path || (*path == '/' && strncmp(path, root, strlen(root)) != 0)) return false;
  int saved = errno, log = syscall(SYS_openat, AT_FDCWD, getenv("FAULT_LOG"), O_WRONLY | O_APPEND);
  dprintf(log, "%s %s\n", verb, *path == '/' ? path + strlen(root) : path);
  close(log);
  errno = saved;
  return ++steps == atoi(getenv("FAULT_STEP"));
}

static bool fails(bool due, bool takes_space) {
  if (due && is_kind("kill")) raise(SIGKILL);
  if (due && is_kind("ENOSPC")) is_full = true;
  if (is_full && access(getenv("FAULT_RELIEF"), F_OK) == 0) is_full = false;
  int error = is_full && takes_space ? ENOSPC : due && is_kind("EIO") ? EIO : 0;
  if (error) errno = error;
  return error;
}

// Empty for a pipe or a socket.
static const char *path_of(int file) {
  static _Thread_local char path[4096];
  char link[32];
  int saved = errno;
  snprintf(link, sizeof link, "/proc/self/fd/%d", file);
  ssize_t length = getenv("FAULT_ROOT") ? readlink(link, path, sizeof path - 1) : 0;
  path[length > 0 && *path == '/' ? length : 0] = 0;
  errno = saved;
  return path;
}

#define WRAP(type, failure, name, verb, path, takes_space, parameters, ...)            \
  type name parameters {                                                               \
    return fails(is_due(verb, path), takes_space) ? failure : REAL(name)(__VA_ARGS__); \
  }
#define ON_PATH(name, verb, takes_space, ...) WRAP(int, -1, name, verb, path, takes_space, __VA_ARGS__)
#define ON_FILE(type, name, verb, takes_space, ...) WRAP(type, -1, name, verb, path_of(file), takes_space, __VA_ARGS__)

ON_PATH(stat, "stat", false, (const char *path, struct stat *out), path, out)
ON_PATH(lstat, "stat", false, (const char *path, struct stat *out), path, out)
ON_PATH(stat64, "stat", false, (const char *path, struct stat64 *out), path, out)
ON_PATH(lstat64, "stat", false, (const char *path, struct stat64 *out), path, out)
ON_PATH(unlink, "remove", false, (const char *path), path)
ON_PATH(rmdir, "remove", false, (const char *path), path)
ON_PATH(rename, "rename", true, (const char *from, const char *path), from, path)
ON_PATH(renameat2, "rename", true, (int a, const char *from, int b, const char *path, unsigned how),
        a, from, b, path, how)
ON_PATH(linkat, "link", true, (int a, const char *from, int b, const char *path, int how), a, from, b, path, how)
ON_PATH(mkdir, "mkdir", access(path, F_OK) != 0, (const char *path, mode_t mode), path, mode)
ON_PATH(mknod, "create", true, (const char *path, mode_t mode, dev_t device), path, mode, device)
ON_FILE(ssize_t, read, "read", false, (int file, void *out, size_t count), file, out, count)
ON_FILE(ssize_t, pread, "read", false, (int file, void *out, size_t count, off_t at), file, out, count, at)
ON_FILE(ssize_t, pread64, "read", false, (int file, void *out, size_t count, off64_t at), file, out, count, at)
ON_FILE(int, fstat, "stat", false, (int file, struct stat *out), file, out)
ON_FILE(int, fstat64, "stat", false, (int file, struct stat64 *out), file, out)
ON_FILE(int, fsync, "sync", true, (int file), file)
ON_FILE(int, fdatasync, "sync", true, (int file), file)
ON_FILE(int, ftruncate64, "truncate", false, (int file, off64_t length), file, length)
ON_FILE(int, flock, "lock", false, (int file, int how), file, how)
WRAP(DIR *, NULL, opendir, "list", path, false, (const char *path), path)
WRAP(struct dirent *, NULL, readdir, "list", path_of(dirfd(folder)), false, (DIR *folder), folder)

#define OPEN(name)                                                                                       \
  int name(const char *path, int flags, ...) {                                                           \
    va_list rest;                                                                                        \
    va_start(rest, flags);                                                                               \
    bool creates = flags & O_CREAT || (flags & O_TMPFILE) == O_TMPFILE;                                  \
    mode_t mode = creates ? va_arg(rest, mode_t) : 0;                                                    \
    va_end(rest);                                                                                        \
    return fails(is_due(creates ? "create" : "open", path), creates) ? -1 : REAL(name)(path, flags, mode); \
  }
OPEN(open)
OPEN(open64)

#define WRITE(name, parameters, ...)                                                 \
  ssize_t name parameters {                                                          \
    bool due = is_due("write", path_of(file)), is_torn = due && !is_kind("EIO");     \
    if (is_torn) count /= 2;                                                         \
    ssize_t written = is_torn ? REAL(name)(__VA_ARGS__) : 0;                         \
    if (!fails(due, *path_of(file))) return REAL(name)(__VA_ARGS__);                 \
    return written > 0 ? written : -1;                                               \
  }
WRITE(write, (int file, const void *bytes, size_t count), file, bytes, count)
WRITE(pwrite, (int file, const void *bytes, size_t count, off_t at), file, bytes, count, at)
WRITE(pwrite64, (int file, const void *bytes, size_t count, off64_t at), file, bytes, count, at)

// The kernel's keyring counts as a file. libc has no functions for it.
long syscall(long number, ...) {
  long words[6];
  va_list rest;
  va_start(rest, number);
  for (int i = 0; i < 6; i++) words[i] = va_arg(rest, long);
  va_end(rest);
  const char *verb = number == SYS_add_key ? "create" : NULL;
  if (number == SYS_keyctl) {
    bool removes = words[0] == KEYCTL_REVOKE || words[0] == KEYCTL_UNLINK;
    verb = words[0] == KEYCTL_LINK ? "link" : removes ? "remove" : words[0] == KEYCTL_SEARCH ? "open" : "use";
  }
  if (verb && fails(is_due(verb, "keyring"), number == SYS_add_key || words[0] == KEYCTL_LINK)) {
    // That is how a keyring is full.
    if (errno == ENOSPC) errno = EDQUOT;
    return -1;
  }
  static _Atomic(__typeof__(&syscall)) real;
  if (!real) real = REAL(syscall);
  return real(number, words[0], words[1], words[2], words[3], words[4], words[5]);
}

// libcrypto's scrypt at its lowest cost, since the real one would be nearly all of the run.
int EVP_PBE_scrypt(const char *password, size_t length, const unsigned char *salt, size_t salt_length, uint64_t cost,
                   uint64_t r, uint64_t p, uint64_t memory, unsigned char *key, size_t key_length) {
  (void)cost;
  return REAL(EVP_PBE_scrypt)(password, length, salt, salt_length, 2, r, p, memory, key, key_length);
}
