#include "support.h"

#include <openssl/evp.h>

enum { LENGTH = 32 };

EnclaveX25519 *enclave_x25519_new(EnclaveBytes scalar, uint8_t *point) {
  EVP_PKEY *key = EVP_PKEY_new_raw_private_key(EVP_PKEY_X25519, NULL, start_of(scalar), scalar.count);
  size_t count = LENGTH;
  if (settle(key && EVP_PKEY_get_raw_public_key(key, point, &count) == 1)) return key;
  EVP_PKEY_free(key);
  return NULL;
}

EnclaveAgreement enclave_x25519_agree(EnclaveX25519 *key, EnclaveBytes point, void *secret) {
  EVP_PKEY *peer = EVP_PKEY_new_raw_public_key(EVP_PKEY_X25519, NULL, start_of(point), point.count);
  EVP_PKEY_CTX *context = peer ? EVP_PKEY_CTX_new(key, NULL) : NULL;
  EnclaveAgreement result = EnclaveAgreementFailed;
  size_t count = LENGTH;
  // Once it is set up, the derivation fails for one reason alone: a result of all zeros.
  if (context && EVP_PKEY_derive_init(context) == 1 && EVP_PKEY_derive_set_peer(context, peer) == 1)
    result = EVP_PKEY_derive(context, secret, &count) == 1 ? EnclaveAgreementDone : EnclaveAgreementLowOrder;
  EVP_PKEY_CTX_free(context);
  EVP_PKEY_free(peer);
  settle(result == EnclaveAgreementDone);
  return result;
}

void enclave_x25519_free(EnclaveX25519 *key) { EVP_PKEY_free(key); }
