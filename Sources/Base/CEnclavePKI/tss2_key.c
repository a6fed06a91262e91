// The TPMKey structure of "ASN.1 Specification for TPM 2.0 Key Files" (draft-bottomley-tpm2-keys).
#include "../CEnclaveCrypto/support.h"
#include "CEnclavePKI.h"

#include <openssl/asn1t.h>
#include <openssl/objects.h>

typedef struct {
  ASN1_OBJECT *type;
  ASN1_BOOLEAN empty_auth;  // -1 when absent
  ASN1_SEQUENCE_ANY *policy;
  ASN1_OCTET_STRING *secret;
  ASN1_SEQUENCE_ANY *signed_policies;
  ASN1_UTF8STRING *description;
  ASN1_BOOLEAN rsa_parent;
  ASN1_INTEGER *parent;
  ASN1_OCTET_STRING *public_area;
  ASN1_OCTET_STRING *private_area;
} TPMKey;

ASN1_SEQUENCE(TPMKey) = {
    ASN1_SIMPLE(TPMKey, type, ASN1_OBJECT),
    ASN1_EXP_OPT(TPMKey, empty_auth, ASN1_BOOLEAN, 0),
    ASN1_EXP_SEQUENCE_OF_OPT(TPMKey, policy, ASN1_ANY, 1),
    ASN1_EXP_OPT(TPMKey, secret, ASN1_OCTET_STRING, 2),
    ASN1_EXP_SEQUENCE_OF_OPT(TPMKey, signed_policies, ASN1_ANY, 3),
    ASN1_EXP_OPT(TPMKey, description, ASN1_UTF8STRING, 4),
    ASN1_EXP_OPT(TPMKey, rsa_parent, ASN1_BOOLEAN, 5),
    ASN1_SIMPLE(TPMKey, parent, ASN1_INTEGER),
    ASN1_SIMPLE(TPMKey, public_area, ASN1_OCTET_STRING),
    ASN1_SIMPLE(TPMKey, private_area, ASN1_OCTET_STRING),
} static_ASN1_SEQUENCE_END(TPMKey)

// The content of the identifiers 2.23.133.10.1.3, .4 and .5.
static const char loadable[] = "\x67\x81\x05\x0a\x01\x03";
static const char importable[] = "\x67\x81\x05\x0a\x01\x04";
static const char sealed[] = "\x67\x81\x05\x0a\x01\x05";

static bool has_type(const TPMKey *key, const char *type) {
  return OBJ_length(key->type) == strlen(type) && memcmp(OBJ_get0_data(key->type), type, strlen(type)) == 0;
}

static EnclaveTSS2Kind kind_of(const TPMKey *key) {
  if (has_type(key, sealed)) return EnclaveTSS2Sealed;
  if (has_type(key, importable) || key->secret) return EnclaveTSS2Importable;
  if (!has_type(key, loadable)) return EnclaveTSS2OtherType;
  if (sk_ASN1_TYPE_num(key->policy) > 0 || sk_ASN1_TYPE_num(key->signed_policies) > 0) return EnclaveTSS2Policy;
  return EnclaveTSS2Loadable;
}

static size_t copy_out(const ASN1_OCTET_STRING *string, uint8_t *output) {
  size_t count = (size_t)ASN1_STRING_length(string);
  if (count) memcpy(output, ASN1_STRING_get0_data(string), count);
  return count;
}

EnclaveTSS2Reading enclave_tss2_read(EnclaveBytes der, uint8_t *public_area, uint8_t *private_area) {
  EnclaveTSS2Reading reading = {.kind = EnclaveTSS2Malformed};
  if (der.count == 0 || der.count > INT_MAX) return reading;
  const unsigned char *next = der.start;
  TPMKey *key = (TPMKey *)ASN1_item_d2i(NULL, &next, (long)der.count, ASN1_ITEM_rptr(TPMKey));
  int64_t parent;
  // A writer that keeps the handle in a 32-bit `long` makes a persistent one negative.
  if (settle(key && next == start_of(der) + der.count && ASN1_INTEGER_get_int64(&parent, key->parent) == 1 &&
             parent >= INT32_MIN && parent <= UINT32_MAX)) {
    reading.kind = kind_of(key);
    reading.empty_auth = key->empty_auth > 0;
    reading.rsa_parent = key->rsa_parent > 0;
    reading.parent = (uint32_t)parent;
    reading.public_count = copy_out(key->public_area, public_area);
    reading.private_count = copy_out(key->private_area, private_area);
  }
  ASN1_item_free((ASN1_VALUE *)key, ASN1_ITEM_rptr(TPMKey));
  return reading;
}

static bool copy_in(ASN1_OCTET_STRING *string, EnclaveBytes bytes) {
  return bytes.count <= INT_MAX && ASN1_OCTET_STRING_set(string, start_of(bytes), (int)bytes.count) == 1;
}

size_t enclave_tss2_write(bool empty_auth, uint32_t parent, EnclaveBytes public_area, EnclaveBytes private_area,
                          uint8_t *der, size_t capacity) {
  TPMKey *key = (TPMKey *)ASN1_item_new(ASN1_ITEM_rptr(TPMKey));
  int count = 0;
  if (key) {
    key->type = ASN1_OBJECT_create(NID_undef, (unsigned char *)loadable, (int)strlen(loadable), NULL, NULL);
    key->empty_auth = empty_auth ? 0xff : 0;
    if (key->type && ASN1_INTEGER_set_uint64(key->parent, parent) == 1 && copy_in(key->public_area, public_area) &&
        copy_in(key->private_area, private_area))
      count = ASN1_item_i2d((ASN1_VALUE *)key, NULL, ASN1_ITEM_rptr(TPMKey));
    count = count > 0 && (size_t)count <= capacity ? ASN1_item_i2d((ASN1_VALUE *)key, &der, ASN1_ITEM_rptr(TPMKey)) : 0;
  }
  ASN1_item_free((ASN1_VALUE *)key, ASN1_ITEM_rptr(TPMKey));
  return settle(count > 0) ? (size_t)count : 0;
}
