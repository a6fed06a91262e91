#include "../CEnclaveCrypto/support.h"
#include "CEnclavePKI.h"

#include <openssl/x509v3.h>

struct EnclaveRequest {
  X509_REQ *request;
  GENERAL_NAMES *names;
};

void enclave_request_free(EnclaveRequest *draft) {
  if (!draft) return;
  X509_REQ_free(draft->request);
  GENERAL_NAMES_free(draft->names);
  OPENSSL_free(draft);
}

EnclaveRequest *enclave_request_new(void) {
  EnclaveRequest *draft = OPENSSL_zalloc(sizeof *draft);
  if (settle(draft && (draft->request = X509_REQ_new()) && (draft->names = GENERAL_NAMES_new()))) return draft;
  enclave_request_free(draft);
  return NULL;
}

bool enclave_request_knows_attribute(const char *type) { return settle(OBJ_txt2nid(type) != NID_undef); }

bool enclave_request_add_attribute(EnclaveRequest *draft, const char *type, const char *value, bool joins_last) {
  X509_NAME *subject = X509_REQ_get_subject_name(draft->request);
  return settle(X509_NAME_add_entry_by_txt(subject, type, MBSTRING_UTF8, (const unsigned char *)value, -1, -1,
                                           joins_last ? -1 : 0) == 1);
}

bool enclave_request_add_name(EnclaveRequest *draft, EnclaveNameKind kind, const char *value) {
  static const int types[] = {GEN_DNS, GEN_IPADD, GEN_EMAIL, GEN_URI};
  GENERAL_NAME *name = a2i_GENERAL_NAME(NULL, NULL, NULL, types[kind], value, 0);
  if (settle(name && sk_GENERAL_NAME_push(draft->names, name) > 0)) return true;
  GENERAL_NAME_free(name);
  return false;
}

static bool add_extension(EnclaveRequest *draft) {
  if (sk_GENERAL_NAME_num(draft->names) == 0) return true;
  // RFC 5280, 4.2.1.6: with no subject, the alternative names are critical.
  int critical = X509_NAME_entry_count(X509_REQ_get_subject_name(draft->request)) == 0;
  STACK_OF(X509_EXTENSION) *extensions = NULL;
  bool done = X509V3_add1_i2d(&extensions, NID_subject_alt_name, draft->names, critical, X509V3_ADD_DEFAULT) == 1 &&
              X509_REQ_add_extensions(draft->request, extensions) == 1;
  sk_X509_EXTENSION_pop_free(extensions, X509_EXTENSION_free);
  return done;
}

bool enclave_request_digest(EnclaveRequest *draft, EnclaveBytes public_key, uint8_t *digest) {
  const unsigned char *next = public_key.start;
  EVP_PKEY *key = d2i_PUBKEY(NULL, &next, (long)public_key.count);
  unsigned char *body = NULL;
  int count = key && X509_REQ_set_pubkey(draft->request, key) == 1 && add_extension(draft)
                  ? i2d_re_X509_REQ_tbs(draft->request, &body)
                  : 0;
  if (count > 0) enclave_sha256((EnclaveBytes){body, (size_t)count}, digest);
  OPENSSL_free(body);
  EVP_PKEY_free(key);
  return settle(count > 0);
}

bool enclave_request_sign(EnclaveRequest *draft, EnclaveBytes signature) {
  X509_ALGOR *algorithm = X509_ALGOR_new();
  ASN1_BIT_STRING *bits = ASN1_BIT_STRING_new();
  bool done = algorithm && bits && X509_ALGOR_set0(algorithm, OBJ_nid2obj(NID_ecdsa_with_SHA256), V_ASN1_UNDEF, NULL) &&
              X509_REQ_set1_signature_algo(draft->request, algorithm) == 1 &&
              ASN1_STRING_set(bits, signature.start, (int)signature.count) == 1;
  X509_ALGOR_free(algorithm);
  if (done) {
    // No bit is unused. Without this flag, libcrypto would drop a signature's trailing zero bits.
    bits->flags = ASN1_STRING_FLAG_BITS_LEFT;
    X509_REQ_set0_signature(draft->request, bits);
  } else {
    ASN1_BIT_STRING_free(bits);
  }
  return settle(done);
}

int enclave_request_encode(EnclaveRequest *draft, uint8_t *der) {
  int count = i2d_X509_REQ(draft->request, der ? &der : NULL);
  return settle(count > 0) ? count : 0;
}
