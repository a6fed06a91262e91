#include "CEnclaveSQLite.h"

#include <dlfcn.h>
#include <pthread.h>
#include <stdbool.h>
#include <stddef.h>

static EnclaveSQLite functions;
static bool is_loaded;

static void load(void) {
  void *library = dlopen("libsqlite3.so.0", RTLD_NOW | RTLD_LOCAL);
  if (!library) return;
#define LOOK_UP(result, name, ...) \
  if (!(functions.name = dlsym(library, "sqlite3_" #name))) return;
  ENCLAVE_SQLITE_FUNCTIONS(LOOK_UP)
  is_loaded = true;
}

const EnclaveSQLite *enclave_sqlite(void) {
  static pthread_once_t once = PTHREAD_ONCE_INIT;
  pthread_once(&once, load);
  return is_loaded ? &functions : NULL;
}
