#define _GNU_SOURCE

#include "CEnclaveProgram.h"

#include <dlfcn.h>
#include <openssl/evp.h>
#include <openssl/kdf.h>
#include <openssl/rand.h>
#include <stdbool.h>

static bool is_unconfigured;

void enclave_start_libcrypto(void) {
  is_unconfigured = OPENSSL_init_crypto(OPENSSL_INIT_NO_LOAD_CONFIG | OPENSSL_INIT_NO_ATEXIT, NULL) == 1;
}

// ESAPI makes a whole library context for each hash and each nonce, so that a tpm2 provider in the default one is never
// asked to serve the TPM's own sessions. That is nine tenths of a session's cost. With no configuration, the default
// context holds the same provider that a new one would, so ESAPI is given that. Freeing it is documented to do nothing.
OSSL_LIB_CTX *OSSL_LIB_CTX_new(void) {
  if (is_unconfigured) return OSSL_LIB_CTX_get0_global_default();
  OSSL_LIB_CTX *(*original)(void) = dlsym(RTLD_NEXT, "OSSL_LIB_CTX_new");
  return original ? original() : NULL;
}

void enclave_warm_up_libcrypto(void) {
  unsigned char byte;
  RAND_bytes(&byte, 1);
  EVP_KEYMGMT_free(EVP_KEYMGMT_fetch(NULL, "EC", NULL));
  EVP_KEYEXCH_free(EVP_KEYEXCH_fetch(NULL, "ECDH", NULL));
  EVP_MD_free(EVP_MD_fetch(NULL, "SHA256", NULL));
  EVP_MAC_free(EVP_MAC_fetch(NULL, "HMAC", NULL));
  EVP_SIGNATURE_free(EVP_SIGNATURE_fetch(NULL, "HMAC", NULL));
  EVP_KDF_free(EVP_KDF_fetch(NULL, "X963KDF", NULL));
}
