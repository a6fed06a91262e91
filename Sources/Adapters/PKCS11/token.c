// What the module says of itself, its one slot and its token. None of it takes the agent.
#include <string.h>

#include "module.h"

static const char maker[] = "swift-tpm-enclave";
static const CK_VERSION release = {RELEASE_MAJOR, RELEASE_MINOR};

static const CK_MECHANISM_TYPE mechanisms[] = {
  CKM_ECDSA, CKM_ECDSA_SHA224, CKM_ECDSA_SHA256, CKM_ECDSA_SHA384, CKM_ECDSA_SHA512, CKM_ECDH1_DERIVE,
};

// The standard's text fields are padded with spaces, and have no terminator.
static void pad(CK_UTF8CHAR *field, size_t size, const char *text) {
  memset(field, ' ', size);
  memcpy(field, text, strlen(text));
}

// With no `list`, the caller only asks how long it is.
static CK_RV give_list(const CK_ULONG *items, CK_ULONG count, CK_ULONG *list, CK_ULONG *room) {
  if (!room) return CKR_ARGUMENTS_BAD;
  bool fits = *room >= count;
  *room = count;
  if (!list) return CKR_OK;
  if (!fits) return CKR_BUFFER_TOO_SMALL;
  memcpy(list, items, count * sizeof *items);
  return CKR_OK;
}

CK_RV C_GetInfo(CK_INFO *info) {
  CK_RV result = enter();
  if (result != CKR_OK) return leave(result);
  if (!info) return leave(CKR_ARGUMENTS_BAD);
  *info = (CK_INFO){.cryptokiVersion = {2, 40}, .libraryVersion = release};
  pad(info->manufacturerID, sizeof info->manufacturerID, maker);
  pad(info->libraryDescription, sizeof info->libraryDescription, "Keys in a TPM 2.0");
  return leave(CKR_OK);
}

// The token is always present. If it went away with its agent, hosts would take that for having no keys.
CK_RV C_GetSlotList(CK_BBOOL /* only those with a token */, CK_SLOT_ID *list, CK_ULONG *room) {
  static const CK_SLOT_ID slots[] = {the_slot};
  CK_RV result = enter();
  if (result == CKR_OK) result = give_list(slots, COUNT_OF(slots), list, room);
  return leave(result);
}

CK_RV C_GetSlotInfo(CK_SLOT_ID slot, CK_SLOT_INFO *info) {
  CK_RV result = enter_slot(slot);
  if (result != CKR_OK) return leave(result);
  if (!info) return leave(CKR_ARGUMENTS_BAD);
  *info = (CK_SLOT_INFO){.flags = CKF_TOKEN_PRESENT | CKF_HW_SLOT, .firmwareVersion = release};
  pad(info->slotDescription, sizeof info->slotDescription, "enclave");
  pad(info->manufacturerID, sizeof info->manufacturerID, maker);
  return leave(CKR_OK);
}

CK_RV C_GetTokenInfo(CK_SLOT_ID slot, CK_TOKEN_INFO *info) {
  CK_RV result = enter_slot(slot);
  if (result != CKR_OK) return leave(result);
  if (!info) return leave(CKR_ARGUMENTS_BAD);
  *info = (CK_TOKEN_INFO){
    // The agent asks at each use. With CKF_LOGIN_REQUIRED, ssh-add and headless browsers would want a PIN first.
    .flags = CKF_TOKEN_INITIALIZED | CKF_USER_PIN_INITIALIZED | CKF_WRITE_PROTECTED,
    .ulMaxSessionCount = most_sessions,
    .ulSessionCount = sessions_count(0),
    .ulMaxRwSessionCount = most_sessions,
    .ulRwSessionCount = sessions_count(CKF_RW_SESSION),
    .ulMaxPinLen = 255,
    .ulTotalPublicMemory = CK_UNAVAILABLE_INFORMATION,
    .ulFreePublicMemory = CK_UNAVAILABLE_INFORMATION,
    .ulTotalPrivateMemory = CK_UNAVAILABLE_INFORMATION,
    .ulFreePrivateMemory = CK_UNAVAILABLE_INFORMATION,
    .firmwareVersion = release,
  };
  pad(info->label, sizeof info->label, "enclave");
  pad(info->manufacturerID, sizeof info->manufacturerID, maker);
  pad(info->model, sizeof info->model, "agent");
  pad(info->serialNumber, sizeof info->serialNumber, "1");
  pad(info->utcTime, sizeof info->utcTime, "");
  return leave(CKR_OK);
}

CK_RV C_GetMechanismList(CK_SLOT_ID slot, CK_MECHANISM_TYPE *list, CK_ULONG *room) {
  CK_RV result = enter_slot(slot);
  if (result == CKR_OK) result = give_list(mechanisms, COUNT_OF(mechanisms), list, room);
  return leave(result);
}

CK_RV C_GetMechanismInfo(CK_SLOT_ID slot, CK_MECHANISM_TYPE type, CK_MECHANISM_INFO *info) {
  CK_RV result = enter_slot(slot);
  if (result != CKR_OK) return leave(result);
  if (!info) return leave(CKR_ARGUMENTS_BAD);
  for (size_t index = 0; index < COUNT_OF(mechanisms); index++) {
    if (mechanisms[index] != type) continue;
    CK_FLAGS use = type == CKM_ECDH1_DERIVE ? CKF_DERIVE : CKF_SIGN;
    *info = (CK_MECHANISM_INFO){256, 256, use | CKF_HW | CKF_EC_F_P | CKF_EC_NAMEDCURVE | CKF_EC_UNCOMPRESS};
    return leave(CKR_OK);
  }
  return leave(CKR_MECHANISM_INVALID);
}
