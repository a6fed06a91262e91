#include "support.h"

#include <openssl/asn1t.h>
#include <openssl/x509.h>

// SubjectPublicKeyInfo (RFC 5280, 4.1). libcrypto's own X509_PUBKEY starts every decoder it has, and then cannot say
// what was wrong with the key.
typedef struct {
  X509_ALGOR *algorithm;
  ASN1_BIT_STRING *key;
} KeyInfo;

ASN1_SEQUENCE(KeyInfo) = {
    ASN1_SIMPLE(KeyInfo, algorithm, X509_ALGOR),
    ASN1_SIMPLE(KeyInfo, key, ASN1_BIT_STRING),
} static_ASN1_SEQUENCE_END(KeyInfo)

static const EnclaveKeyReading unknown = {.kind = EnclaveKeyUnknown};

static const char *name_of(int nid) {
  switch (nid) {
    case NID_undef: return NULL;
    case NID_rsaEncryption:
    case NID_rsassaPss: return "RSA";
    case NID_ED25519: return "Ed25519";
    case NID_ED448: return "Ed448";
    default: return EC_curve_nid2nist(nid) ? EC_curve_nid2nist(nid) : OBJ_nid2sn(nid);
  }
}

// The curve, whether it is named or spelt out as `openssl ec -param_enc explicit` does.
static int curve_of(int type, const void *parameters) {
  if (type == V_ASN1_OBJECT) return OBJ_obj2nid(parameters);
  if (type != V_ASN1_SEQUENCE) return NID_undef;
  const unsigned char *next = ASN1_STRING_get0_data(parameters);
  EC_GROUP *group = d2i_ECPKParameters(NULL, &next, ASN1_STRING_length(parameters));
  int nid = group ? EC_GROUP_get_curve_name(group) : NID_undef;
  EC_GROUP_free(group);
  ERR_clear_error();
  return nid;
}

static EnclaveKeyReading read_key(const X509_ALGOR *identifier, EnclaveBytes key, uint8_t *point) {
  const ASN1_OBJECT *algorithm;
  const void *parameters = NULL;
  int type;
  X509_ALGOR_get0(&algorithm, &type, &parameters, identifier);
  int nid = OBJ_obj2nid(algorithm);
  if (nid != NID_X9_62_id_ecPublicKey) return (EnclaveKeyReading){EnclaveKeyOtherAlgorithm, name_of(nid), 0};
  nid = curve_of(type, parameters);
  if (nid != NID_X9_62_prime256v1) return (EnclaveKeyReading){EnclaveKeyOtherCurve, name_of(nid), 0};
  memcpy(point, start_of(key), key.count);
  return (EnclaveKeyReading){EnclaveKeyP256, NULL, key.count};
}

// Reads one key from the front of `*next` and moves past it.
static EnclaveKeyReading read_first(const unsigned char **next, long count, bool allow_certificate, uint8_t *point) {
  const unsigned char *start = *next;
  EnclaveKeyReading reading = unknown;
  KeyInfo *info = (KeyInfo *)ASN1_item_d2i(NULL, next, count, ASN1_ITEM_rptr(KeyInfo));
  if (settle(info != NULL)) {
    EnclaveBytes key = {ASN1_STRING_get0_data(info->key), (size_t)ASN1_STRING_length(info->key)};
    reading = read_key(info->algorithm, key, point);
    ASN1_item_free((ASN1_VALUE *)info, ASN1_ITEM_rptr(KeyInfo));
  } else if (allow_certificate) {
    *next = start;
    X509 *certificate = d2i_X509(NULL, next, count);
    const unsigned char *key;
    int length;
    X509_ALGOR *algorithm;
    if (certificate && X509_PUBKEY_get0_param(NULL, &key, &length, &algorithm, X509_get_X509_PUBKEY(certificate)))
      reading = read_key(algorithm, (EnclaveBytes){key, (size_t)length}, point);
    X509_free(certificate);
    ERR_clear_error();
  }
  return reading;
}

static bool is_version(const ASN1_TYPE *field) {
  int64_t version;
  return field->type == V_ASN1_INTEGER && ASN1_INTEGER_get_int64(&version, field->value.integer) == 1 && version >= 0 &&
         version <= 3;
}

// Recognises what is often given by mistake, from the types of its first two fields.
static EnclaveKeyReading read_shape(EnclaveBytes der) {
  const unsigned char *next = start_of(der);
  ASN1_SEQUENCE_ANY *fields = d2i_ASN1_SEQUENCE_ANY(NULL, &next, (long)der.count);
  EnclaveKeyReading reading = unknown;
  int count = fields ? sk_ASN1_TYPE_num(fields) : 0;
  if (count >= 2) {
    const ASN1_TYPE *first = sk_ASN1_TYPE_value(fields, 0), *second = sk_ASN1_TYPE_value(fields, 1);
    bool encrypted_pkcs8 = first->type == V_ASN1_SEQUENCE && second->type == V_ASN1_OCTET_STRING;
    if (is_version(first) || encrypted_pkcs8)  // PKCS #1, #8 and #12 and SEC 1 all start with a version.
      reading.kind = EnclaveKeyPrivate;
    else if (first->type == V_ASN1_OBJECT && count >= 4)
      reading.kind = EnclaveKeyTPM;
    else if (first->type == V_ASN1_INTEGER && ASN1_STRING_length(first->value.integer) >= 128)
      reading = (EnclaveKeyReading){EnclaveKeyOtherAlgorithm, name_of(NID_rsaEncryption), 0};
  }
  for (int index = 0; index < count; index++) {
    ASN1_TYPE *field = sk_ASN1_TYPE_value(fields, index);
    if (field->type == V_ASN1_INTEGER || field->type == V_ASN1_OCTET_STRING || field->type == V_ASN1_SEQUENCE)
      OPENSSL_cleanse((void *)ASN1_STRING_get0_data(field->value.asn1_string),
                      (size_t)ASN1_STRING_length(field->value.asn1_string));
  }
  sk_ASN1_TYPE_pop_free(fields, ASN1_TYPE_free);
  ERR_clear_error();
  return reading;
}

EnclaveKeyReading enclave_read_key_der(EnclaveBytes der, bool allow_certificate, uint8_t *point) {
  if (der.count == 0 || der.count > INT_MAX) return unknown;
  const unsigned char *next = der.start, *end = next + der.count;
  EnclaveKeyReading reading = read_first(&next, (long)der.count, allow_certificate, point);
  if (reading.kind == EnclaveKeyUnknown) return read_shape(der);
  if (next == end) return reading;
  bool another = read_first(&next, end - next, allow_certificate, point).kind != EnclaveKeyUnknown;
  return another ? (EnclaveKeyReading){.kind = EnclaveKeySeveral} : unknown;
}
