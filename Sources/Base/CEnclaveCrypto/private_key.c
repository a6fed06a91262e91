#include "support.h"

#include <openssl/pem.h>

// Without this, libcrypto would ask on the terminal.
static int note_encryption(char *password, int room, int is_writing, void *is_encrypted) {
  *(bool *)is_encrypted = true;
  return -1;
}

EnclavePrivate enclave_read_private_key(EnclaveBytes file, void *scalar) {
  if (file.count > INT_MAX) return EnclavePrivateUnknown;
  bool is_encrypted = false;
  const unsigned char *der = start_of(file);
  BIO *text = BIO_new_mem_buf(der, (int)file.count);
  EVP_PKEY *key = text ? PEM_read_bio_PrivateKey(text, NULL, note_encryption, &is_encrypted) : NULL;
  if (!key) key = d2i_AutoPrivateKey(NULL, &der, (long)file.count);
  const EC_KEY *ec = key && EVP_PKEY_get_base_id(key) == EVP_PKEY_EC ? EVP_PKEY_get0_EC_KEY(key) : NULL;
  bool is_p256 = ec && EC_GROUP_get_curve_name(EC_KEY_get0_group(ec)) == NID_X9_62_prime256v1 &&
                 EC_KEY_get0_private_key(ec) && BN_bn2binpad(EC_KEY_get0_private_key(ec), scalar, 32) == 32;
  EnclavePrivate kind = is_p256        ? EnclavePrivateP256
                        : key          ? EnclavePrivateOther
                        : is_encrypted ? EnclavePrivateEncrypted
                                       : EnclavePrivateUnknown;
  EVP_PKEY_free(key);
  BIO_free(text);
  ERR_clear_error();
  return kind;
}
