
#include "CEnclaveProgram.h"

#include <openssl/evp.h>
#include <openssl/kdf.h>
#include <openssl/rand.h>

static bool is_unconfigured;

void enclave_start_libcrypto(void) {
  is_unconfigured = OPENSSL_init_crypto(OPENSSL_INIT_NO_LOAD_CONFIG | OPENSSL_INIT_NO_ATEXIT, NULL) == 1;
}

bool enclave_libcrypto_is_unconfigured(void) { return is_unconfigured; }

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
