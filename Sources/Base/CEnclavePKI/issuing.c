// libcrypto builds a certificate around a signature that is made elsewhere. One draft always gives the same bytes.

#include "pki.h"

EnclaveAuthorityReading enclave_authority_read(EnclaveBytes der) {
  EnclaveAuthorityReading reading = {0};
  X509 *certificate = enclave_certificate_take(&der);
  reading.may_issue = certificate && X509_check_ca(certificate) == 1 &&
                      enclave_seconds(X509_get0_notBefore(certificate), &reading.start) &&
                      enclave_seconds(X509_get0_notAfter(certificate), &reading.end);
  X509_free(certificate);
  ERR_clear_error();
  return reading;
}

static bool extend(X509 *certificate, X509 *issuer, int type, const char *value) {
  X509V3_CTX context;
  X509V3_set_ctx(&context, issuer, certificate, NULL, NULL, 0);
  X509_EXTENSION *extension = X509V3_EXT_nconf_nid(NULL, &context, type, value);
  bool is_added = extension && X509_add_ext(certificate, extension, -1) == 1;
  X509_EXTENSION_free(extension);
  return is_added;
}

static bool add_extensions(X509 *certificate, X509 *issuer, const char *uri) {
  if (!extend(certificate, certificate, NID_subject_key_identifier, "hash")) return false;
  if (!issuer)
    return extend(certificate, certificate, NID_basic_constraints, "critical,CA:TRUE,pathlen:0") &&
           extend(certificate, certificate, NID_key_usage, "critical,keyCertSign");
  char name[256];
  return (size_t)snprintf(name, sizeof name, "URI:%s", uri) < sizeof name &&
         extend(certificate, issuer, NID_basic_constraints, "critical,CA:FALSE") &&
         extend(certificate, issuer, NID_key_usage, "critical,digitalSignature") &&
         extend(certificate, issuer, NID_ext_key_usage, "clientAuth") &&
         extend(certificate, issuer, NID_subject_alt_name, name) &&
         (!X509_get0_subject_key_id(issuer) || extend(certificate, issuer, NID_authority_key_identifier, "keyid"));
}

static bool set_algorithm(const X509_ALGOR *algorithm) {
  return X509_ALGOR_set0((X509_ALGOR *)algorithm, OBJ_nid2obj(NID_ecdsa_with_SHA256), V_ASN1_UNDEF, NULL) == 1;
}

static bool fill_in(X509 *certificate, EnclaveDraft draft, X509 *issuer) {
  const unsigned char *next = start_of(draft.key);
  EVP_PKEY *key = d2i_PUBKEY(NULL, &next, (long)draft.key.count);
  BIGNUM *serial = BN_bin2bn(draft.serial, sizeof draft.serial, NULL);
  X509_NAME *subject = X509_get_subject_name(certificate);
  bool is_done = key && serial && X509_set_version(certificate, X509_VERSION_3) == 1 &&
                 BN_to_ASN1_INTEGER(serial, X509_get_serialNumber(certificate)) &&
                 X509_NAME_add_entry_by_NID(subject, NID_commonName, V_ASN1_UTF8STRING, start_of(draft.name),
                                            (int)draft.name.count, -1, 0) == 1 &&
                 X509_set_issuer_name(certificate, issuer ? X509_get_subject_name(issuer) : subject) == 1 &&
                 ASN1_TIME_set(X509_getm_notBefore(certificate), (time_t)draft.start) &&
                 ASN1_TIME_set(X509_getm_notAfter(certificate), (time_t)draft.end) &&
                 X509_set_pubkey(certificate, key) == 1 && add_extensions(certificate, issuer, draft.uri) &&
                 set_algorithm(X509_get0_tbs_sigalg(certificate));
  BN_free(serial);
  EVP_PKEY_free(key);
  return is_done;
}

static bool attach(X509 *certificate, EnclaveBytes signature) {
  const ASN1_BIT_STRING *bits = NULL;
  const X509_ALGOR *algorithm = NULL;
  X509_get0_signature(&bits, &algorithm, certificate);
  // No bit is unused. Without this flag, libcrypto would drop a signature's trailing zero bits.
  ((ASN1_BIT_STRING *)bits)->flags = ASN1_STRING_FLAG_BITS_LEFT;
  return set_algorithm(algorithm) && ASN1_STRING_set((ASN1_BIT_STRING *)bits, signature.start, (int)signature.count) == 1;
}

size_t enclave_draft_encode(EnclaveDraft draft, EnclaveBytes signature, uint8_t *der, size_t capacity) {
  bool is_own = draft.issuer.count == 0;
  X509 *certificate = X509_new(), *issuer = is_own ? NULL : enclave_certificate_take(&draft.issuer);
  unsigned char *encoded = NULL;
  int count = 0;
  if (certificate && (is_own || issuer) && fill_in(certificate, draft, issuer)) {
    if (signature.count == 0)
      count = i2d_re_X509_tbs(certificate, &encoded);
    else if (attach(certificate, signature))
      count = i2d_X509(certificate, &encoded);
  }
  bool fits = count > 0 && (size_t)count <= capacity;
  if (fits) memcpy(der, encoded, (size_t)count);
  OPENSSL_free(encoded);
  X509_free(issuer);
  X509_free(certificate);
  return settle(fits) ? (size_t)count : 0;
}
