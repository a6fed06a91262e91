// A library to preload. It kills its process just before the call number KILL_AT that changes or syncs a file.
#define _GNU_SOURCE
#include <dlfcn.h>
#include <signal.h>
#include <stdlib.h>

static _Atomic int count;

#define WRAP(name, parameters, ...)                                    \
  int name parameters {                                                \
    if (++count == atoi(getenv("KILL_AT"))) raise(SIGKILL);            \
    return ((int(*) parameters)dlsym(RTLD_NEXT, #name))(__VA_ARGS__); \
  }

WRAP(fsync, (int file), file)
WRAP(fdatasync, (int file), file)
WRAP(unlink, (const char *path), path)
WRAP(rename, (const char *from, const char *to), from, to)
WRAP(linkat, (int a, const char *from, int b, const char *to, int flags), a, from, b, to, flags)
