// The calls with which clients sign through a PKCS#11 module.
//
// Usage: pkcs11_sign MODULE LABEL [PIN] < digests > signatures
// It reads SHA-256 digests of 32 bytes, and writes 64 bytes of r and s for each. Its last line on standard error is the
// seconds that all but the first took.
#include <dlfcn.h>
#include <p11-kit/pkcs11.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#define CALL(function, ...) check(module->function(__VA_ARGS__), #function)

static void check(CK_RV result, const char *step) {
  if (result == CKR_OK) return;
  fprintf(stderr, "pkcs11_sign: %s failed with 0x%lx.\n", step, result);
  exit(1);
}

static double seconds_now(void) {
  struct timespec now;
  clock_gettime(CLOCK_MONOTONIC, &now);
  return now.tv_sec + now.tv_nsec / 1e9;
}

int main(int count, char **arguments) {
  if (count != 3 && count != 4) {
    fputs("Usage: pkcs11_sign MODULE LABEL [PIN] < digests > signatures\n", stderr);
    return 2;
  }
  char *label = arguments[2], *pin = arguments[3];
  void *library = dlopen(arguments[1], RTLD_NOW);
  CK_C_GetFunctionList get_functions = library ? (CK_C_GetFunctionList)dlsym(library, "C_GetFunctionList") : NULL;
  if (!get_functions) {
    fprintf(stderr, "pkcs11_sign: %s\n", dlerror());
    return 1;
  }
  CK_FUNCTION_LIST *module;
  check(get_functions(&module), "C_GetFunctionList");
  CALL(C_Initialize, NULL);

  CK_SLOT_ID slots[8];
  CK_ULONG slot_count = 8;
  CK_SESSION_HANDLE session;
  CALL(C_GetSlotList, CK_TRUE, slots, &slot_count);
  CALL(C_OpenSession, slots[0], CKF_SERIAL_SESSION, NULL, NULL, &session);
  if (pin) CALL(C_Login, session, CKU_USER, (CK_UTF8CHAR *)pin, strlen(pin));

  CK_OBJECT_CLASS class = CKO_PRIVATE_KEY;
  CK_ATTRIBUTE wanted[] = {{CKA_CLASS, &class, sizeof class}, {CKA_LABEL, label, strlen(label)}};
  CK_OBJECT_HANDLE key = CK_INVALID_HANDLE;
  CK_ULONG key_count;
  CALL(C_FindObjectsInit, session, wanted, 2);
  CALL(C_FindObjects, session, &key, 1, &key_count);
  CALL(C_FindObjectsFinal, session);

  CK_BYTE digest[32], signature[128];
  double warm_since = 0;
  while (fread(digest, sizeof digest, 1, stdin) == 1) {
    CK_ULONG length = sizeof signature;
    CALL(C_SignInit, session, &(CK_MECHANISM){CKM_ECDSA, NULL, 0}, key);
    CALL(C_Sign, session, digest, sizeof digest, signature, &length);
    fwrite(signature, length, 1, stdout);
    if (warm_since == 0) warm_since = seconds_now();
  }
  double warm_seconds = seconds_now() - warm_since;

  CALL(C_Finalize, NULL);
  fprintf(stderr, "%.9f\n", warm_seconds);
  return fflush(stdout) == 0 ? 0 : 1;
}
