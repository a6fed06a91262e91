// ECDH. The shared secret becomes an object of the session, for the host to read.
#include <string.h>

#include "agent.h"
#include "objects.h"

// What the host's template asks for.
struct order {
  struct secret secret;
  CK_ULONG length;
  struct bytes label, id;
};

static CK_RV read_peer(const CK_MECHANISM *mechanism, struct bytes *peer) {
  if (mechanism->mechanism != CKM_ECDH1_DERIVE) return CKR_MECHANISM_INVALID;
  const CK_ECDH1_DERIVE_PARAMS *given = mechanism->pParameter;
  if (!given || mechanism->ulParameterLen != sizeof *given) return CKR_MECHANISM_PARAM_INVALID;
  if (given->kdf != CKD_NULL || given->ulSharedDataLen > 0 || !given->pPublicData) return CKR_MECHANISM_PARAM_INVALID;
  *peer = (struct bytes){given->pPublicData, given->ulPublicDataLen};
  // Some hosts pass CKA_EC_POINT on as it is, in its OCTET STRING.
  if (peer->length == 2 + point_length && peer->start[0] == 0x04 && peer->start[1] == point_length) {
    *peer = (struct bytes){peer->start + 2, point_length};
  }
  return peer->length == point_length ? CKR_OK : CKR_MECHANISM_PARAM_INVALID;
}

static CK_RV read_flag(const CK_ATTRIBUTE *attribute, bool *flag) {
  if (attribute->ulValueLen != sizeof(CK_BBOOL)) return CKR_ATTRIBUTE_VALUE_INVALID;
  *flag = *(const CK_BBOOL *)attribute->pValue != CK_FALSE;
  return CKR_OK;
}

static CK_RV read_number(const CK_ATTRIBUTE *attribute, CK_ULONG *number) {
  return attribute_as_number(attribute, number) ? CKR_OK : CKR_ATTRIBUTE_VALUE_INVALID;
}

static CK_RV read_bytes(const CK_ATTRIBUTE *attribute, size_t longest, struct bytes *bytes) {
  *bytes = (struct bytes){attribute->pValue, attribute->ulValueLen};
  return bytes->length <= longest ? CKR_OK : CKR_ATTRIBUTE_VALUE_INVALID;
}

static CK_RV read_attribute(const CK_ATTRIBUTE *attribute, struct order *order) {
  CK_OBJECT_CLASS class;
  bool flag = false;
  switch (attribute->type) {
    case CKA_CLASS:
      return attribute_as_number(attribute, &class) && class == CKO_SECRET_KEY ? CKR_OK : CKR_TEMPLATE_INCONSISTENT;
    case CKA_TOKEN:
      if (read_flag(attribute, &flag) != CKR_OK) return CKR_ATTRIBUTE_VALUE_INVALID;
      return flag ? CKR_TOKEN_WRITE_PROTECTED : CKR_OK;
    case CKA_KEY_TYPE: return read_number(attribute, &order->secret.type);
    case CKA_VALUE_LEN: return read_number(attribute, &order->length);
    case CKA_PRIVATE: return read_flag(attribute, &order->secret.is_private);
    case CKA_SENSITIVE: return read_flag(attribute, &order->secret.is_sensitive);
    case CKA_EXTRACTABLE: return read_flag(attribute, &order->secret.is_extractable);
    case CKA_LABEL: return read_bytes(attribute, longest_label, &order->label);
    case CKA_ID: return read_bytes(attribute, longest_id, &order->id);
    // Hosts set these by habit. The token has no mechanism that takes a secret key, so they change nothing.
    case CKA_ENCRYPT:
    case CKA_DECRYPT:
    case CKA_SIGN:
    case CKA_VERIFY:
    case CKA_WRAP:
    case CKA_UNWRAP:
    case CKA_DERIVE:
    case CKA_MODIFIABLE:
    case CKA_COPYABLE:
    case CKA_DESTROYABLE: return read_flag(attribute, &flag);
    default: return CKR_ATTRIBUTE_TYPE_INVALID;
  }
}

static CK_RV read_order(const CK_ATTRIBUTE *template, CK_ULONG count, struct order *order) {
  *order = (struct order){.secret = {.type = CKK_GENERIC_SECRET, .is_extractable = true}, .length = secret_length};
  for (CK_ULONG index = 0; index < count; index++) {
    CK_RV result = read_attribute(&template[index], order);
    if (result != CKR_OK) return result;
  }
  CK_ULONG length = order->length;
  switch (order->secret.type) {
    case CKK_GENERIC_SECRET: return length > 0 && length <= secret_length ? CKR_OK : CKR_KEY_SIZE_RANGE;
    case CKK_AES: return length == 16 || length == 24 || length == 32 ? CKR_OK : CKR_KEY_SIZE_RANGE;
    default: return CKR_TEMPLATE_INCONSISTENT;
  }
}

static CK_RV agree(const struct key *key, struct bytes peer, uint8_t shared[secret_length]) {
  struct question question = {.request.kind = kind_agree, .result = shared, .result_length = secret_length};
  question.request.fields[tag_name] = text_as_bytes(key->name);
  question.request.fields[tag_point] = (struct bytes){key->point, point_length};
  question.request.fields[tag_peer] = peer;
  CK_RV result = agent_ask(&question);
  // The agent has found that the point is not on the curve.
  return result == CKR_DATA_INVALID || result == CKR_ARGUMENTS_BAD ? CKR_MECHANISM_PARAM_INVALID : result;
}

static CK_RV keep(const uint8_t shared[secret_length], const struct order *order, CK_OBJECT_HANDLE *handle) {
  if (!session_find(order->secret.session)) return CKR_SESSION_CLOSED;
  struct bytes parts[part_count] = {
    // The standard shortens a secret at its leading end.
    [part_value] = {shared + secret_length - order->length, order->length},
    [part_label] = order->label,
    [part_id] = order->id,
  };
  struct object *object = object_make(CKO_SECRET_KEY, parts);
  if (!objects_add(object)) return CKR_HOST_MEMORY;
  object->secret = order->secret;
  *handle = object->handle;
  return CKR_OK;
}

CK_RV C_DeriveKey(CK_SESSION_HANDLE handle, CK_MECHANISM *mechanism, CK_OBJECT_HANDLE key_handle,
                  CK_ATTRIBUTE *template, CK_ULONG count, CK_OBJECT_HANDLE *derived) {
  struct session *session;
  CK_RV result = enter_session(handle, &session);
  if (result != CKR_OK) return leave(result);
  if (!mechanism || !derived || !template_is_readable(template, count)) return leave(CKR_ARGUMENTS_BAD);
  struct bytes peer;
  struct key key;
  struct order order;
  result = read_peer(mechanism, &peer);
  if (result == CKR_OK) result = key_for(key_handle, usage_agree, &key);
  if (result == CKR_OK) result = read_order(template, count, &order);
  if (result != CKR_OK) return leave(result);
  order.secret.session = handle;

  uint8_t shared[secret_length];
  result = agree(&key, peer, shared);
  if (result == CKR_OK) result = keep(shared, &order, derived);
  explicit_bzero(shared, sizeof shared);
  return leave(result);
}
