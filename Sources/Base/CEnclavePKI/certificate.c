#include "../CEnclaveCrypto/support.h"
#include "CEnclavePKI.h"

#include <openssl/rsa.h>
#include <openssl/x509v3.h>

enum { MODULUS_LENGTH = 256, POINT_LENGTH = 65, ISSUER_CAPACITY = 256 };

// Takes one certificate off the front of `rest`.
static X509 *take(EnclaveBytes *rest) {
  const unsigned char *start = start_of(*rest), *end = start;
  X509 *certificate = rest->count > 0 && rest->count <= INT_MAX ? d2i_X509(NULL, &end, (long)rest->count) : NULL;
  if (certificate) *rest = (EnclaveBytes){end, rest->count - (size_t)(end - start)};
  return certificate;
}

static EnclaveCertified read_key(EVP_PKEY *subject, uint8_t *key, uint32_t *exponent) {
  int type = subject ? EVP_PKEY_get_base_id(subject) : EVP_PKEY_NONE;
  const RSA *rsa = type == EVP_PKEY_RSA ? EVP_PKEY_get0_RSA(subject) : NULL;
  if (rsa && RSA_bits(rsa) == 8 * MODULUS_LENGTH && BN_num_bits(RSA_get0_e(rsa)) <= 32) {
    BN_bn2binpad(RSA_get0_n(rsa), key, MODULUS_LENGTH);
    *exponent = (uint32_t)BN_get_word(RSA_get0_e(rsa));
    return EnclaveCertifiedRSA2048;
  }
  const EC_KEY *ec = type == EVP_PKEY_EC ? EVP_PKEY_get0_EC_KEY(subject) : NULL;
  const EC_GROUP *group = ec ? EC_KEY_get0_group(ec) : NULL;
  const EC_POINT *point = ec ? EC_KEY_get0_public_key(ec) : NULL;
  bool is_p256 =
      group && point && EC_GROUP_get_curve_name(group) == NID_X9_62_prime256v1 &&
      EC_POINT_point2oct(group, point, POINT_CONVERSION_UNCOMPRESSED, key, POINT_LENGTH, NULL) == POINT_LENGTH;
  return is_p256 ? EnclaveCertifiedP256 : EnclaveCertifiedOther;
}

// Makers leave these extensions out or put them in as they please, so only what is stated counts.
static bool has_other_purpose(X509 *certificate) {
  if (X509_get_extension_flags(certificate) & EXFLAG_CA) return true;
  if (!(X509_get_key_usage(certificate) & (KU_KEY_ENCIPHERMENT | KU_DATA_ENCIPHERMENT | KU_KEY_AGREEMENT))) return true;
  EXTENDED_KEY_USAGE *uses = X509_get_ext_d2i(certificate, NID_ext_key_usage, NULL, NULL);
  bool is_other = uses != NULL;
  for (int index = 0; index < sk_ASN1_OBJECT_num(uses); index++) {
    char number[32] = "";
    OBJ_obj2txt(number, sizeof number, sk_ASN1_OBJECT_value(uses, index), 1);
    if (!strcmp(number, "2.23.133.8.1")) is_other = false;
  }
  EXTENDED_KEY_USAGE_free(uses);
  return is_other;
}

EnclaveCertificateReading enclave_certificate_read(EnclaveBytes der, uint8_t *key, char *issuer) {
  EnclaveCertificateReading reading = {.kind = EnclaveCertifiedOther};
  EnclaveBytes rest = der;
  X509 *certificate = take(&rest);
  if (certificate) {
    reading.length = der.count - rest.count;
    reading.kind = read_key(X509_get0_pubkey(certificate), key, &reading.exponent);
    reading.has_other_purpose = has_other_purpose(certificate);
    if (!X509_NAME_oneline(X509_get_issuer_name(certificate), issuer, ISSUER_CAPACITY)) issuer[0] = '\0';
  }
  X509_free(certificate);
  ERR_clear_error();
  return reading;
}

EnclaveRoots *enclave_roots_new(void) { return X509_STORE_new(); }

void enclave_roots_free(EnclaveRoots *roots) { X509_STORE_free(roots); }

bool enclave_roots_add(EnclaveRoots *roots, EnclaveBytes der) {
  X509 *certificate = take(&der);
  bool is_added = certificate && X509_STORE_add_cert(roots, certificate) == 1;
  X509_free(certificate);
  return settle(is_added);
}

EnclaveChain enclave_roots_verify(EnclaveRoots *roots, EnclaveBytes chain, int64_t time, const char **problem) {
  X509 *leaf = take(&chain);
  STACK_OF(X509) *others = sk_X509_new_null();
  for (X509 *other; others && (other = take(&chain));) {
    if (!sk_X509_push(others, other)) X509_free(other);
  }
  int error = X509_V_ERR_OUT_OF_MEM;
  bool is_trusted = false;
  X509_STORE_CTX *context = X509_STORE_CTX_new();
  if (leaf && others && context && X509_STORE_CTX_init(context, roots, leaf, others) == 1) {
    // An issuer that was given is trusted as it stands, so that one product line can be allowed without its siblings.
    X509_STORE_CTX_set_flags(context, X509_V_FLAG_PARTIAL_CHAIN);
    X509_STORE_CTX_set_time(context, 0, (time_t)time);
    is_trusted = X509_verify_cert(context) == 1;
    error = X509_STORE_CTX_get_error(context);
  }
  X509_STORE_CTX_free(context);
  sk_X509_pop_free(others, X509_free);
  X509_free(leaf);
  ERR_clear_error();
  *problem = X509_verify_cert_error_string(error);
  if (is_trusted) return EnclaveChainTrusted;
  bool is_out_of_date = error == X509_V_ERR_CERT_HAS_EXPIRED || error == X509_V_ERR_CERT_NOT_YET_VALID;
  return is_out_of_date ? EnclaveChainOutOfDate : EnclaveChainUntrusted;
}
