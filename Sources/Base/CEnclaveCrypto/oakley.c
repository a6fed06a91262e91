#include "support.h"

#include <openssl/bn.h>
#include <openssl/dh.h>

enum { LENGTH = 128, EXPONENT_BITS = 256 };

EnclaveOakley *enclave_oakley_new(uint8_t *public_number) {
  DH *key = DH_new();
  BIGNUM *prime = BN_get_rfc2409_prime_1024(NULL), *generator = BN_new();
  bool has_group = key && prime && generator && BN_set_word(generator, 2) && DH_set0_pqg(key, prime, NULL, generator);
  if (!has_group) {
    BN_free(prime);
    BN_free(generator);
  }
  if (settle(has_group && DH_set_length(key, EXPONENT_BITS) && DH_generate_key(key) &&
             BN_bn2binpad(DH_get0_pub_key(key), public_number, LENGTH) == LENGTH))
    return (EnclaveOakley *)key;
  DH_free(key);
  return NULL;
}

bool enclave_oakley_agree(EnclaveOakley *key, EnclaveBytes peer, void *secret) {
  BIGNUM *number = peer.count <= 2 * LENGTH ? BN_bin2bn(start_of(peer), (int)peer.count, NULL) : NULL;
  bool agreed = number && DH_check_pub_key_ex((DH *)key, number) && DH_compute_key_padded(secret, number, (DH *)key) == LENGTH;
  BN_free(number);
  return settle(agreed);
}

void enclave_oakley_free(EnclaveOakley *key) { DH_free((DH *)key); }
