#define _GNU_SOURCE
#include "CEnclaveSharedContext.h"

#include <CEnclaveProgram.h>
#include <dlfcn.h>
#include <openssl/crypto.h>

static bool is_shared;

void enclave_share_libcrypto_context(void) { is_shared = enclave_libcrypto_is_unconfigured(); }

// ESAPI makes a whole library context for each hash and each nonce, so that a tpm2 provider in the default one is never
// asked to serve the TPM's own sessions. That is nine tenths of a session's cost. With no configuration, the default
// context holds the same provider that a new one would, so ESAPI is given that. Freeing it is documented to do nothing.
OSSL_LIB_CTX *OSSL_LIB_CTX_new(void) {
  if (is_shared) return OSSL_LIB_CTX_get0_global_default();
  OSSL_LIB_CTX *(*original)(void) = dlsym(RTLD_NEXT, "OSSL_LIB_CTX_new");
  return original ? original() : NULL;
}
