// What each kind of object says about itself (PKCS #11 2.40, sections 4.4 to 4.10).
#include <string.h>

#include "objects.h"

// In DER: the OID of P-256, and what comes before the point in an OCTET STRING and in a SubjectPublicKeyInfo.
static const uint8_t curve[] = {0x06, 0x08, 0x2a, 0x86, 0x48, 0xce, 0x3d, 0x03, 0x01, 0x07};
static const uint8_t point_prefix[] = {0x04, point_length};
static const uint8_t key_info_prefix[] = {
  0x30, 0x59, 0x30, 0x13, 0x06, 0x07, 0x2a, 0x86, 0x48, 0xce, 0x3d, 0x02, 0x01,
  0x06, 0x08, 0x2a, 0x86, 0x48, 0xce, 0x3d, 0x03, 0x01, 0x07, 0x03, 0x42, 0x00,
};

enum { category_token_user = 1, category_authority = 2 };

struct value {
  struct bytes bytes;
  // For a value that the object does not hold as it is.
  uint8_t scratch[sizeof key_info_prefix + point_length];
};

static CK_RV as_bytes(struct value *value, struct bytes bytes) {
  value->bytes = bytes;
  return CKR_OK;
}

static CK_RV as_empty(struct value *value) { return as_bytes(value, (struct bytes){value->scratch, 0}); }

static CK_RV as_flag(struct value *value, bool flag) {
  value->scratch[0] = flag ? CK_TRUE : CK_FALSE;
  return as_bytes(value, (struct bytes){value->scratch, sizeof(CK_BBOOL)});
}

static CK_RV as_number(struct value *value, CK_ULONG number) {
  memcpy(value->scratch, &number, sizeof number);
  return as_bytes(value, (struct bytes){value->scratch, sizeof number});
}

static CK_RV as_point(struct value *value, const uint8_t *prefix, size_t prefix_length, const struct key *key) {
  memcpy(value->scratch, prefix, prefix_length);
  memcpy(value->scratch + prefix_length, key->point, point_length);
  return as_bytes(value, (struct bytes){value->scratch, prefix_length + point_length});
}

static CK_RV of_key_pair(const struct object *object, CK_ATTRIBUTE_TYPE type, struct value *value) {
  const struct key *key = &object->key;
  bool is_local = key->flags & flag_generated_in_tpm;
  switch (type) {
    case CKA_KEY_TYPE: return as_number(value, CKK_EC);
    case CKA_EC_PARAMS: return as_bytes(value, (struct bytes){curve, sizeof curve});
    case CKA_EC_POINT: return as_point(value, point_prefix, sizeof point_prefix, key);
    case CKA_PUBLIC_KEY_INFO: return as_point(value, key_info_prefix, sizeof key_info_prefix, key);
    case CKA_SUBJECT: return as_empty(value);
    case CKA_DERIVE: return as_flag(value, key->usage & usage_agree);
    case CKA_LOCAL: return as_flag(value, is_local);
    case CKA_KEY_GEN_MECHANISM: return as_number(value, is_local ? CKM_EC_KEY_PAIR_GEN : CK_UNAVAILABLE_INFORMATION);
    default: return CKR_ATTRIBUTE_TYPE_INVALID;
  }
}

static CK_RV of_private_key(const struct object *object, CK_ATTRIBUTE_TYPE type, struct value *value) {
  const struct key *key = &object->key;
  // An adopted key may have been outside the TPM, or be able to leave it by other means than this module.
  bool was_always_inside = (key->flags & flag_generated_in_tpm) && (key->flags & flag_not_exportable);
  switch (type) {
    case CKA_VALUE: return CKR_ATTRIBUTE_SENSITIVE;
    case CKA_SIGN: return as_flag(value, key->usage & usage_sign);
    case CKA_SENSITIVE: return as_flag(value, true);
    case CKA_ALWAYS_SENSITIVE:
    case CKA_NEVER_EXTRACTABLE: return as_flag(value, was_always_inside);
    case CKA_EXTRACTABLE:
    case CKA_ALWAYS_AUTHENTICATE:
    case CKA_DECRYPT:
    case CKA_SIGN_RECOVER:
    case CKA_UNWRAP:
    case CKA_WRAP_WITH_TRUSTED: return as_flag(value, false);
    default: return of_key_pair(object, type, value);
  }
}

static CK_RV of_public_key(const struct object *object, CK_ATTRIBUTE_TYPE type, struct value *value) {
  switch (type) {
    case CKA_VERIFY: return as_flag(value, object->key.usage & usage_sign);
    case CKA_ENCRYPT:
    case CKA_VERIFY_RECOVER:
    case CKA_WRAP:
    case CKA_TRUSTED: return as_flag(value, false);
    default: return of_key_pair(object, type, value);
  }
}

static CK_RV of_certificate(const struct object *object, CK_ATTRIBUTE_TYPE type, struct value *value) {
  switch (type) {
    case CKA_CERTIFICATE_TYPE: return as_number(value, CKC_X_509);
    case CKA_CERTIFICATE_CATEGORY: return as_number(value, object->position ? category_authority : category_token_user);
    // Storing a chain beside a key must not make a browser trust its root.
    case CKA_TRUSTED: return as_flag(value, false);
    case CKA_VALUE: return as_bytes(value, object_part(object, part_value));
    case CKA_SUBJECT: return as_bytes(value, object_part(object, part_subject));
    case CKA_ISSUER: return as_bytes(value, object_part(object, part_issuer));
    case CKA_SERIAL_NUMBER: return as_bytes(value, object_part(object, part_serial_number));
    default: return CKR_ATTRIBUTE_TYPE_INVALID;
  }
}

static CK_RV of_secret(const struct object *object, CK_ATTRIBUTE_TYPE type, struct value *value) {
  const struct secret *secret = &object->secret;
  switch (type) {
    case CKA_VALUE:
      if (secret->is_sensitive || !secret->is_extractable) return CKR_ATTRIBUTE_SENSITIVE;
      return as_bytes(value, object_part(object, part_value));
    case CKA_VALUE_LEN: return as_number(value, object_part(object, part_value).length);
    case CKA_KEY_TYPE: return as_number(value, secret->type);
    case CKA_KEY_GEN_MECHANISM: return as_number(value, CK_UNAVAILABLE_INFORMATION);
    case CKA_SENSITIVE: return as_flag(value, secret->is_sensitive);
    case CKA_EXTRACTABLE: return as_flag(value, secret->is_extractable);
    case CKA_ALWAYS_SENSITIVE:
    case CKA_NEVER_EXTRACTABLE:
    case CKA_LOCAL:
    case CKA_DERIVE:
    case CKA_ENCRYPT:
    case CKA_DECRYPT:
    case CKA_SIGN:
    case CKA_VERIFY:
    case CKA_WRAP:
    case CKA_UNWRAP: return as_flag(value, false);
    default: return CKR_ATTRIBUTE_TYPE_INVALID;
  }
}

static CK_RV value_of(const struct object *object, CK_ATTRIBUTE_TYPE type, struct value *value) {
  bool is_secret = object->class == CKO_SECRET_KEY;
  switch (type) {
    case CKA_CLASS: return as_number(value, object->class);
    case CKA_LABEL: return as_bytes(value, object_part(object, part_label));
    case CKA_ID: return as_bytes(value, object_part(object, part_id));
    case CKA_TOKEN: return as_flag(value, !is_secret);
    case CKA_DESTROYABLE: return as_flag(value, is_secret);
    case CKA_PRIVATE: return as_flag(value, object->secret.is_private);
    case CKA_MODIFIABLE:
    case CKA_COPYABLE: return as_flag(value, false);
    case CKA_START_DATE:
    case CKA_END_DATE: return as_empty(value);
  }
  switch (object->class) {
    case CKO_PRIVATE_KEY: return of_private_key(object, type, value);
    case CKO_PUBLIC_KEY: return of_public_key(object, type, value);
    case CKO_CERTIFICATE: return of_certificate(object, type, value);
    default: return of_secret(object, type, value);
  }
}

bool template_is_readable(const CK_ATTRIBUTE *template, CK_ULONG count) {
  if (!template) return count == 0;
  for (CK_ULONG index = 0; index < count; index++) {
    if (!template[index].pValue && template[index].ulValueLen > 0) return false;
  }
  return true;
}

bool attribute_as_number(const CK_ATTRIBUTE *attribute, CK_ULONG *number) {
  if (attribute->ulValueLen != sizeof *number) return false;
  memcpy(number, attribute->pValue, sizeof *number);
  return true;
}

bool object_matches(const struct object *object, const CK_ATTRIBUTE *template, CK_ULONG count) {
  for (CK_ULONG index = 0; index < count; index++) {
    const CK_ATTRIBUTE *wanted = &template[index];
    struct value value;
    if (value_of(object, wanted->type, &value) != CKR_OK || value.bytes.length != wanted->ulValueLen) return false;
    if (wanted->ulValueLen > 0 && memcmp(value.bytes.start, wanted->pValue, wanted->ulValueLen) != 0) return false;
  }
  return true;
}

static CK_RV fill(const struct object *object, CK_ATTRIBUTE *attribute) {
  struct value value;
  CK_RV result = value_of(object, attribute->type, &value);
  if (result != CKR_OK) return result;
  if (attribute->pValue) {
    if (attribute->ulValueLen < value.bytes.length) return CKR_BUFFER_TOO_SMALL;
    memcpy(attribute->pValue, value.bytes.start, value.bytes.length);
  }
  attribute->ulValueLen = value.bytes.length;
  return CKR_OK;
}

// Hosts ask for many attributes at once, so one that fails does not keep the rest from being filled.
CK_RV C_GetAttributeValue(CK_SESSION_HANDLE handle, CK_OBJECT_HANDLE object_handle, CK_ATTRIBUTE *template,
                          CK_ULONG count) {
  struct session *session;
  CK_RV result = enter_session(handle, &session);
  if (result != CKR_OK) return leave(result);
  if (!template && count > 0) return leave(CKR_ARGUMENTS_BAD);
  const struct object *object = object_find(object_handle);
  if (!object) return leave(CKR_OBJECT_HANDLE_INVALID);
  for (CK_ULONG index = 0; index < count; index++) {
    CK_RV filled = fill(object, &template[index]);
    if (filled == CKR_OK) continue;
    template[index].ulValueLen = CK_UNAVAILABLE_INFORMATION;
    result = filled;
  }
  return leave(result);
}
