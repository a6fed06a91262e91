// ECDSA, of a digest or of a message. The agent does the hashing too, since this module has no cryptography.
#include <stdlib.h>
#include <string.h>

#include "agent.h"
#include "objects.h"

enum { signature_length = 64, longest_digest = 64, piece_length = 256 << 10, hashes_per_connection = 64 };

static const struct hash {
  CK_MECHANISM_TYPE mechanism;
  uint8_t code;
  size_t digest_length;
} hashes[] = {
  {CKM_ECDSA_SHA224, 1, 28},
  {CKM_ECDSA_SHA256, 2, 32},
  {CKM_ECDSA_SHA384, 3, 48},
  {CKM_ECDSA_SHA512, 4, 64},
};

// A message of one piece is hashed in a single request, under number 0, and so outlives any connection. A longer one
// has a number to itself, and is bound to the connection that has its beginning.
struct signing {
  struct key key;
  // NULL if the host gives the digest.
  const struct hash *hash;
  bool is_multipart;
  uint8_t hash_number;
  uint64_t connection;
  size_t pending_length;
  uint8_t pending[];
};

static bool is_number_taken[hashes_per_connection];

void signing_free(struct signing *signing) {
  if (!signing) return;
  is_number_taken[signing->hash_number] = false;
  explicit_bzero(signing->pending, signing->pending_length);
  free(signing);
}

static bool take_hash_number(struct signing *signing) {
  for (uint8_t number = 1; number < hashes_per_connection; number++) {
    if (is_number_taken[number]) continue;
    is_number_taken[number] = true;
    signing->hash_number = number;
    return true;
  }
  return false;
}

// With a `digest`, the message ends here.
static CK_RV send_pending(struct signing *signing, uint8_t *digest) {
  bool is_first = signing->connection == 0;
  if (is_first && !digest && !take_hash_number(signing)) return CKR_DEVICE_MEMORY;
  struct question question = {
    .request.kind = kind_hash,
    .result = digest,
    .result_length = signing->hash->digest_length,
    .connection = signing->connection,
  };
  struct bytes *fields = question.request.fields;
  fields[tag_hash_number] = (struct bytes){&signing->hash_number, 1};
  if (is_first) fields[tag_hash_start] = (struct bytes){&signing->hash->code, 1};
  fields[tag_piece] = (struct bytes){signing->pending, signing->pending_length};
  if (digest) fields[tag_hash_end] = text_as_bytes("");

  CK_RV result = agent_ask(&question);
  signing->connection = question.connection;
  explicit_bzero(signing->pending, signing->pending_length);
  signing->pending_length = 0;
  return result;
}

static CK_RV add_to_message(struct signing *signing, struct bytes part) {
  if (!signing->hash) return CKR_FUNCTION_NOT_SUPPORTED;
  if (!part.start && part.length > 0) return CKR_ARGUMENTS_BAD;
  signing->is_multipart = true;
  while (part.length > 0) {
    CK_RV result = signing->pending_length == piece_length ? send_pending(signing, NULL) : CKR_OK;
    if (result != CKR_OK) return result;
    size_t room = piece_length - signing->pending_length;
    size_t taken = part.length < room ? part.length : room;
    memcpy(signing->pending + signing->pending_length, part.start, taken);
    signing->pending_length += taken;
    part = (struct bytes){part.start + taken, part.length - taken};
  }
  return CKR_OK;
}

static CK_RV sign_digest(const struct key *key, struct bytes digest, uint8_t *signature) {
  if (!digest.start && digest.length > 0) return CKR_ARGUMENTS_BAD;
  // Anything else is likely an unhashed message, of which ECDSA would cover only the start.
  size_t length = digest.length;
  if (length != 20 && length != 28 && length != 32 && length != 48 && length != 64) return CKR_DATA_LEN_RANGE;
  struct question question = {.request.kind = kind_sign, .result = signature, .result_length = signature_length};
  question.request.fields[tag_name] = text_as_bytes(key->name);
  question.request.fields[tag_point] = (struct bytes){key->point, point_length};
  question.request.fields[tag_digest] = digest;
  return agent_ask(&question);
}

static CK_RV sign_message(struct signing *signing, uint8_t *signature) {
  if (!signing->hash) return CKR_FUNCTION_NOT_SUPPORTED;
  uint8_t digest[longest_digest];
  CK_RV result = send_pending(signing, digest);
  if (result != CKR_OK) return result;
  return sign_digest(&signing->key, (struct bytes){digest, signing->hash->digest_length}, signature);
}

static CK_RV sign_whole(struct signing *signing, struct bytes data, uint8_t *signature) {
  if (!signing->hash) return sign_digest(&signing->key, data, signature);
  if (signing->is_multipart) return CKR_OPERATION_ACTIVE;
  CK_RV result = add_to_message(signing, data);
  return result == CKR_OK ? sign_message(signing, signature) : result;
}

// While the agent is asked, another thread may close the session. So the operation is taken out of it first.
static struct signing *take_from(struct session *session) {
  struct signing *signing = session->signing;
  session->signing = NULL;
  return signing;
}

// `whole` is the data of C_Sign, or NULL for C_SignFinal.
static CK_RV finish(struct session *session, const struct bytes *whole, CK_BYTE *signature, CK_ULONG *room) {
  if (!session->signing) return CKR_OPERATION_NOT_INITIALIZED;
  // A host that only learns the length keeps its operation, and nobody is prompted.
  if (room && (!signature || *room < signature_length)) {
    *room = signature_length;
    return signature ? CKR_BUFFER_TOO_SMALL : CKR_OK;
  }
  struct signing *signing = take_from(session);
  CK_RV result = CKR_ARGUMENTS_BAD;
  if (room) result = whole ? sign_whole(signing, *whole, signature) : sign_message(signing, signature);
  if (result == CKR_OK) *room = signature_length;
  signing_free(signing);
  return result;
}

CK_RV C_SignInit(CK_SESSION_HANDLE handle, CK_MECHANISM *mechanism, CK_OBJECT_HANDLE key_handle) {
  struct session *session;
  CK_RV result = enter_session(handle, &session);
  if (result != CKR_OK) return leave(result);
  if (!mechanism) return leave(CKR_ARGUMENTS_BAD);
  if (session->signing) return leave(CKR_OPERATION_ACTIVE);
  const struct hash *hash = NULL;
  for (size_t index = 0; index < COUNT_OF(hashes); index++) {
    if (hashes[index].mechanism == mechanism->mechanism) hash = &hashes[index];
  }
  if (!hash && mechanism->mechanism != CKM_ECDSA) return leave(CKR_MECHANISM_INVALID);
  if (mechanism->ulParameterLen > 0) return leave(CKR_MECHANISM_PARAM_INVALID);
  struct key key;
  result = key_for(key_handle, usage_sign, &key);
  if (result != CKR_OK) return leave(result);

  session->signing = malloc(sizeof(struct signing) + (hash ? piece_length : 0));
  if (!session->signing) return leave(CKR_HOST_MEMORY);
  *session->signing = (struct signing){.key = key, .hash = hash};
  return leave(CKR_OK);
}

CK_RV C_Sign(CK_SESSION_HANDLE handle, CK_BYTE *data, CK_ULONG length, CK_BYTE *signature, CK_ULONG *room) {
  struct session *session;
  CK_RV result = enter_session(handle, &session);
  if (result == CKR_OK) result = finish(session, &(struct bytes){data, length}, signature, room);
  return leave(result);
}

CK_RV C_SignUpdate(CK_SESSION_HANDLE handle, CK_BYTE *part, CK_ULONG length) {
  struct session *session;
  CK_RV result = enter_session(handle, &session);
  if (result != CKR_OK) return leave(result);
  if (!session->signing) return leave(CKR_OPERATION_NOT_INITIALIZED);
  struct signing *signing = take_from(session);
  result = add_to_message(signing, (struct bytes){part, length});

  session = session_find(handle);
  if (result == CKR_OK && !session) result = CKR_SESSION_CLOSED;
  if (result == CKR_OK && session->signing) result = CKR_OPERATION_ACTIVE;
  if (result == CKR_OK) {
    session->signing = signing;
  } else {
    signing_free(signing);
  }
  return leave(result);
}

CK_RV C_SignFinal(CK_SESSION_HANDLE handle, CK_BYTE *signature, CK_ULONG *room) {
  struct session *session;
  CK_RV result = enter_session(handle, &session);
  if (result == CKR_OK) result = finish(session, NULL, signature, room);
  return leave(result);
}
