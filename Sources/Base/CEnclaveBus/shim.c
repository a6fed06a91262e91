#include "CEnclaveBus.h"

#include <dlfcn.h>
#include <pthread.h>
#include <stdbool.h>
#include <stddef.h>

static EnclaveSDBus functions;
static bool is_loaded;

static void load(void) {
  void *library = dlopen("libsystemd.so.0", RTLD_NOW | RTLD_LOCAL);
  if (!library) return;
#define LOOK_UP(result, name, ...) \
  if (!(functions.name = dlsym(library, "sd_bus_" #name))) return;
  ENCLAVE_BUS_FUNCTIONS(LOOK_UP)
  is_loaded = true;
}

const EnclaveSDBus *enclave_sd_bus(void) {
  static pthread_once_t once = PTHREAD_ONCE_INIT;
  pthread_once(&once, load);
  return is_loaded ? &functions : NULL;
}
