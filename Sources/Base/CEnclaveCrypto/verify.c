#include "support.h"

#include <openssl/core_names.h>
#include <openssl/evp.h>

static EVP_PKEY *point_key(const char *algorithm, const char *curve, EnclaveBytes point) {
  OSSL_PARAM parameters[] = {
      OSSL_PARAM_construct_octet_string(OSSL_PKEY_PARAM_PUB_KEY, (void *)start_of(point), point.count),
      curve ? OSSL_PARAM_construct_utf8_string(OSSL_PKEY_PARAM_GROUP_NAME, (char *)curve, 0)
            : OSSL_PARAM_construct_end(),
      OSSL_PARAM_construct_end(),
  };
  EVP_PKEY *key = NULL;
  EVP_PKEY_CTX *context = EVP_PKEY_CTX_new_from_name(NULL, algorithm, NULL);
  if (context && EVP_PKEY_fromdata_init(context) == 1) {
    EVP_PKEY_fromdata(context, &key, EVP_PKEY_PUBLIC_KEY, parameters);
  }
  EVP_PKEY_CTX_free(context);
  return key;
}

bool enclave_verify_with(EVP_PKEY *signer, const char *hash, EnclaveBytes message, EnclaveBytes signature) {
  EVP_MD_CTX *context = signer ? EVP_MD_CTX_new() : NULL;
  bool is_valid = context && EVP_DigestVerifyInit_ex(context, NULL, hash, NULL, NULL, signer, NULL) == 1 &&
                  EVP_DigestVerify(context, start_of(signature), signature.count, start_of(message), message.count) == 1;
  EVP_MD_CTX_free(context);
  return is_valid;
}

bool enclave_verify(const char *algorithm, const char *curve, EnclaveBytes key, uint32_t exponent, const char *hash,
                    EnclaveBytes message, EnclaveBytes signature) {
  EVP_PKEY *signer =
      strcmp(algorithm, "RSA") == 0 ? enclave_rsa_public_key(key, exponent) : point_key(algorithm, curve, key);
  bool is_valid = enclave_verify_with(signer, hash, message, signature);
  EVP_PKEY_free(signer);
  return settle(is_valid);
}

size_t enclave_ecdsa_to_der(EnclaveBytes r, EnclaveBytes s, uint8_t *der, size_t capacity) {
  if (r.count > capacity || s.count > capacity || capacity > INT_MAX) return 0;
  BIGNUM *first = BN_bin2bn(start_of(r), (int)r.count, NULL), *second = BN_bin2bn(start_of(s), (int)s.count, NULL);
  ECDSA_SIG *signature = ECDSA_SIG_new();
  int length = 0;
  if (first && second && signature && ECDSA_SIG_set0(signature, first, second) == 1) {
    first = second = NULL;
    if ((size_t)i2d_ECDSA_SIG(signature, NULL) <= capacity) length = i2d_ECDSA_SIG(signature, &der);
  }
  ECDSA_SIG_free(signature);
  BN_free(first);
  BN_free(second);
  return settle(length > 0) ? (size_t)length : 0;
}
