// A library to preload. Its process gets SIGTERM just before it renames a file.
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <unistd.h>

int rename(const char *from, const char *to) {
  kill(getpid(), SIGTERM);
  return renameat(AT_FDCWD, from, AT_FDCWD, to);
}
