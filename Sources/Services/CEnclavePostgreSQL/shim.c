#include "CEnclavePostgreSQL.h"

#include <dlfcn.h>
#include <pthread.h>
#include <stdbool.h>
#include <stddef.h>

static EnclaveLibpq functions;
static bool is_loaded;

static void load(void) {
  void *library = dlopen("libpq.so.5", RTLD_NOW | RTLD_LOCAL);
  if (!library) return;
#define LOOK_UP(result, name, ...) \
  if (!(functions.name = dlsym(library, "PQ" #name))) return;
  ENCLAVE_LIBPQ_FUNCTIONS(LOOK_UP)
  is_loaded = true;
}

const EnclaveLibpq *enclave_libpq(void) {
  static pthread_once_t once = PTHREAD_ONCE_INIT;
  pthread_once(&once, load);
  return is_loaded ? &functions : NULL;
}
