#include "pki.h"

static bool equals(const ASN1_STRING *string, const void *bytes, size_t count) {
  return (size_t)ASN1_STRING_length(string) == count && memcmp(ASN1_STRING_get0_data(string), bytes, count) == 0;
}

// Null if the name has no attribute of that type.
static const ASN1_STRING *attribute(const X509_NAME *name, const char *type) {
  ASN1_OBJECT *object = OBJ_txt2obj(type, 0);
  int index = object ? X509_NAME_get_index_by_OBJ(name, object, -1) : -1;
  ASN1_OBJECT_free(object);
  return index < 0 ? NULL : X509_NAME_ENTRY_get_data(X509_NAME_get_entry(name, index));
}

static bool names_vendor(const X509_NAME *subject) {
  static const char wanted[] = "Authenticator Attestation";
  const ASN1_STRING *unit = attribute(subject, "OU");
  return unit && equals(unit, wanted, strlen(wanted)) && attribute(subject, "C") && attribute(subject, "O") &&
         attribute(subject, "CN");
}

static bool names_tpm(X509 *certificate) {
  GENERAL_NAMES *names = X509_get_ext_d2i(certificate, NID_subject_alt_name, NULL, NULL);
  bool is_named = false;
  for (int index = 0; index < sk_GENERAL_NAME_num(names); index++) {
    const GENERAL_NAME *name = sk_GENERAL_NAME_value(names, index);
    if (name->type != GEN_DIRNAME) continue;
    const X509_NAME *tpm = name->d.directoryName;
    is_named |= attribute(tpm, "2.23.133.2.1") && attribute(tpm, "2.23.133.2.2") && attribute(tpm, "2.23.133.2.3");
  }
  GENERAL_NAMES_free(names);
  return is_named;
}

EnclaveAttestationReading enclave_attestation_read(EnclaveBytes der) {
  EnclaveAttestationReading reading = {0};
  X509 *certificate = enclave_certificate_take(&der);
  if (certificate) {
    const X509_NAME *subject = X509_get_subject_name(certificate);
    reading.is_end_entity =
        X509_get_version(certificate) == X509_VERSION_3 && !(X509_get_extension_flags(certificate) & EXFLAG_CA);
    reading.names_vendor = names_vendor(subject);
    reading.is_for_tpm = X509_NAME_entry_count(subject) == 0 && names_tpm(certificate) &&
                         enclave_certificate_has_use(certificate, "2.23.133.8.3", false);
  }
  X509_free(certificate);
  ERR_clear_error();
  return reading;
}

bool enclave_attestation_allows(EnclaveBytes der, EnclaveBytes model) {
  unsigned char wanted[18] = {V_ASN1_OCTET_STRING, 16};
  X509 *certificate = enclave_certificate_take(&der);
  ASN1_OBJECT *type = OBJ_txt2obj("1.3.6.1.4.1.45724.1.1.4", 1);
  bool allows = certificate && type && model.count == 16;
  int index = allows ? X509_get_ext_by_OBJ(certificate, type, -1) : -1;
  if (index >= 0) {
    X509_EXTENSION *extension = X509_get_ext(certificate, index);
    memcpy(wanted + 2, model.start, model.count);
    allows = !X509_EXTENSION_get_critical(extension) && equals(X509_EXTENSION_get_data(extension), wanted, sizeof wanted);
  }
  ASN1_OBJECT_free(type);
  X509_free(certificate);
  ERR_clear_error();
  return allows;
}

static bool is_of(EnclaveFamily family, int type) {
  if (family == EnclaveFamilyEdDSA) return type == EVP_PKEY_ED25519 || type == EVP_PKEY_ED448;
  return type == (family == EnclaveFamilyRSA ? EVP_PKEY_RSA : EVP_PKEY_EC);
}

bool enclave_attestation_verify(EnclaveBytes der, EnclaveFamily family, const char *hash, EnclaveBytes message,
                                EnclaveBytes signature) {
  X509 *certificate = enclave_certificate_take(&der);
  EVP_PKEY *key = certificate ? X509_get0_pubkey(certificate) : NULL;
  bool is_valid = key && is_of(family, EVP_PKEY_get_base_id(key)) &&
                  enclave_verify_with(key, family == EnclaveFamilyEdDSA ? NULL : hash, message, signature);
  X509_free(certificate);
  ERR_clear_error();
  return is_valid;
}
