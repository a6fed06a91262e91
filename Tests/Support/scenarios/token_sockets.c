// Preloaded, it makes the real libfido2 find its tokens at the sockets $TOKENS/*/socket, and never on USB.
#define _GNU_SOURCE
#include <dlfcn.h>
#include <fido.h>
#include <glob.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

static void *open_socket(const char *path) {
  struct sockaddr_un address = {.sun_family = AF_UNIX};
  snprintf(address.sun_path, sizeof address.sun_path, "%s", path);
  long descriptor = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0);
  return connect(descriptor, (struct sockaddr *)&address, sizeof address) == 0 ? (void *)descriptor : NULL;
}

static void close_socket(void *handle) { close((long)handle); }
static int receive(void *handle, unsigned char *report, size_t count, int wait) { return read((long)handle, report, count); }
static int transmit(void *handle, const unsigned char *report, size_t count) { return write((long)handle, report, count); }

static const fido_dev_io_t io = {open_socket, close_socket, receive, transmit};

int fido_dev_info_manifest(fido_dev_info_t *list, size_t room, size_t *count) {
  char pattern[4096];
  glob_t found = {0};
  snprintf(pattern, sizeof pattern, "%s/*/socket", getenv("TOKENS"));
  glob(pattern, 0, NULL, &found);
  for (*count = 0; *count < found.gl_pathc && *count < room; ++*count)
    fido_dev_info_set(list, *count, found.gl_pathv[*count], "Tests", "Token", &io, NULL);
  globfree(&found);
  return FIDO_OK;
}

int fido_dev_open(fido_dev_t *device, const char *path) {
  int (*real)(fido_dev_t *, const char *) = dlsym(RTLD_NEXT, "fido_dev_open");
  fido_dev_set_io_functions(device, &io);
  return real(device, path);
}

// A program that loads libfido2 by name gets this library, and the real one behind it.
void *dlopen(const char *name, int flags) {
  void *(*real)(const char *, int) = dlsym(RTLD_NEXT, "dlopen");
  Dl_info own;
  if (name && !strcmp(name, "libfido2.so.1") && dladdr(&io, &own)) name = own.dli_fname;
  return real(name, flags);
}
