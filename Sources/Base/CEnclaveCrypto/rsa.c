#include "support.h"

#include <openssl/core_names.h>
#include <openssl/evp.h>
#include <openssl/param_build.h>
#include <openssl/x509.h>

EVP_PKEY *enclave_rsa_public_key(EnclaveBytes modulus, uint32_t exponent) {
  EVP_PKEY *key = NULL;
  BIGNUM *number = modulus.count <= INT_MAX ? BN_bin2bn(start_of(modulus), (int)modulus.count, NULL) : NULL;
  OSSL_PARAM_BLD *builder = OSSL_PARAM_BLD_new();
  bool is_built = number && builder && OSSL_PARAM_BLD_push_BN(builder, OSSL_PKEY_PARAM_RSA_N, number) == 1 &&
                  OSSL_PARAM_BLD_push_uint32(builder, OSSL_PKEY_PARAM_RSA_E, exponent) == 1;
  OSSL_PARAM *parameters = is_built ? OSSL_PARAM_BLD_to_param(builder) : NULL;
  EVP_PKEY_CTX *context = parameters ? EVP_PKEY_CTX_new_from_name(NULL, "RSA", NULL) : NULL;
  if (context && EVP_PKEY_fromdata_init(context) == 1) {
    EVP_PKEY_fromdata(context, &key, EVP_PKEY_PUBLIC_KEY, parameters);
  }
  EVP_PKEY_CTX_free(context);
  OSSL_PARAM_free(parameters);
  OSSL_PARAM_BLD_free(builder);
  BN_free(number);
  return key;
}

bool enclave_rsa_encrypt(EnclaveHash hash, EnclaveBytes modulus, uint32_t exponent, EnclaveBytes label,
                         EnclaveBytes plaintext, void *ciphertext) {
  const OSSL_PARAM padding[] = {
      OSSL_PARAM_construct_utf8_string(OSSL_ASYM_CIPHER_PARAM_PAD_MODE, OSSL_PKEY_RSA_PAD_MODE_OAEP, 0),
      OSSL_PARAM_construct_utf8_string(OSSL_ASYM_CIPHER_PARAM_OAEP_DIGEST, (char *)enclave_hash_name(hash), 0),
      OSSL_PARAM_construct_octet_string(OSSL_ASYM_CIPHER_PARAM_OAEP_LABEL, (void *)start_of(label), label.count),
      OSSL_PARAM_construct_end(),
  };
  size_t written = modulus.count;
  EVP_PKEY *key = enclave_rsa_public_key(modulus, exponent);
  EVP_PKEY_CTX *context = key ? EVP_PKEY_CTX_new_from_pkey(NULL, key, NULL) : NULL;
  bool done = context && EVP_PKEY_encrypt_init_ex(context, padding) == 1 &&
              EVP_PKEY_encrypt(context, ciphertext, &written, start_of(plaintext), plaintext.count) == 1;
  EVP_PKEY_CTX_free(context);
  EVP_PKEY_free(key);
  return settle(done && written == modulus.count);
}

size_t enclave_rsa_read(EnclaveBytes der, uint8_t *modulus, uint32_t *exponent) {
  if (der.count > INT_MAX) return 0;
  const unsigned char *wrapped = start_of(der), *bare = wrapped;
  RSA *key = d2i_RSA_PUBKEY(NULL, &wrapped, (long)der.count);
  if (!key) key = d2i_RSAPublicKey(NULL, &bare, (long)der.count);
  int length = key && BN_num_bits(RSA_get0_e(key)) <= 32 ? BN_bn2bin(RSA_get0_n(key), modulus) : 0;
  if (length > 0) *exponent = (uint32_t)BN_get_word(RSA_get0_e(key));
  RSA_free(key);
  ERR_clear_error();
  return (size_t)length;
}

bool enclave_rsa_fingerprint(EnclaveBytes modulus, uint32_t exponent, uint8_t *digest) {
  EVP_PKEY *key = enclave_rsa_public_key(modulus, exponent);
  unsigned char *der = NULL;
  int count = key ? i2d_PublicKey(key, &der) : 0;
  if (count > 0) enclave_sha256((EnclaveBytes){der, (size_t)count}, digest);
  OPENSSL_free(der);
  EVP_PKEY_free(key);
  return settle(count > 0);
}
