#include "CEnclaveFIDO.h"

#include <dlfcn.h>
#include <pthread.h>

static EnclaveFIDO functions;
static bool is_loaded;

// fido_init is left uncalled. All that it would do here is let FIDO_DEBUG log what crosses to the token.
static void load(void) {
  void *library = dlopen("libfido2.so.1", RTLD_NOW | RTLD_LOCAL);
  if (!library) return;
#define LOOK_UP(result, name, ...) \
  if (!(functions.name = dlsym(library, "fido_" #name))) return;
  ENCLAVE_FIDO_FUNCTIONS(LOOK_UP)
  is_loaded = true;
}

const EnclaveFIDO *enclave_fido(void) {
  static pthread_once_t once = PTHREAD_ONCE_INIT;
  pthread_once(&once, load);
  return is_loaded ? &functions : NULL;
}
