// Sessions, and a login that nothing needs.
#include <stdlib.h>

#include "module.h"
#include "objects.h"

static struct session *sessions;
// No handle is given twice, so a stale one never leads to someone else's session.
static CK_SESSION_HANDLE last_handle;
static bool is_logged_in;

struct session *session_find(CK_SESSION_HANDLE handle) {
  struct session *session = sessions;
  while (session && session->handle != handle) session = session->next;
  return session;
}

CK_ULONG sessions_count(CK_FLAGS having) {
  CK_ULONG count = 0;
  for (struct session *session = sessions; session; session = session->next) {
    if ((session->flags & having) == having) count++;
  }
  return count;
}

static void close_session(struct session *session) {
  struct session **link = &sessions;
  while (*link != session) link = &(*link)->next;
  *link = session->next;
  search_end(&session->search);
  signing_free(session->signing);
  secrets_remove(session->handle);
  free(session);
  if (!sessions) is_logged_in = false;
}

void sessions_close_all(void) {
  while (sessions) close_session(sessions);
}

// CKF_RW_SESSION is accepted though nothing can be written, because OpenSSH asks for it.
CK_RV C_OpenSession(CK_SLOT_ID slot, CK_FLAGS flags, void *, CK_NOTIFY, CK_SESSION_HANDLE *handle) {
  CK_RV result = enter_slot(slot);
  if (result != CKR_OK) return leave(result);
  if (!handle) return leave(CKR_ARGUMENTS_BAD);
  if (!(flags & CKF_SERIAL_SESSION)) return leave(CKR_SESSION_PARALLEL_NOT_SUPPORTED);
  if (sessions_count(0) == most_sessions) return leave(CKR_SESSION_COUNT);
  struct session *session = malloc(sizeof *session);
  if (!session) return leave(CKR_HOST_MEMORY);
  flags &= CKF_SERIAL_SESSION | CKF_RW_SESSION;
  *session = (struct session){.handle = ++last_handle, .flags = flags, .next = sessions};
  sessions = session;
  *handle = session->handle;
  return leave(CKR_OK);
}

CK_RV C_CloseSession(CK_SESSION_HANDLE handle) {
  struct session *session;
  CK_RV result = enter_session(handle, &session);
  if (result == CKR_OK) close_session(session);
  return leave(result);
}

CK_RV C_CloseAllSessions(CK_SLOT_ID slot) {
  CK_RV result = enter_slot(slot);
  if (result == CKR_OK) sessions_close_all();
  return leave(result);
}

CK_RV C_GetSessionInfo(CK_SESSION_HANDLE handle, CK_SESSION_INFO *info) {
  struct session *session;
  CK_RV result = enter_session(handle, &session);
  if (result != CKR_OK) return leave(result);
  if (!info) return leave(CKR_ARGUMENTS_BAD);
  *info = (CK_SESSION_INFO){.slotID = the_slot, .flags = session->flags};
  if (session->flags & CKF_RW_SESSION) {
    info->state = is_logged_in ? CKS_RW_USER_FUNCTIONS : CKS_RW_PUBLIC_SESSION;
  } else {
    info->state = is_logged_in ? CKS_RO_USER_FUNCTIONS : CKS_RO_PUBLIC_SESSION;
  }
  return leave(CKR_OK);
}

// Some hosts always log in. The PIN is not read, so it opens nothing and cannot spend a try.
CK_RV C_Login(CK_SESSION_HANDLE handle, CK_USER_TYPE user, CK_UTF8CHAR *, CK_ULONG) {
  struct session *session;
  CK_RV result = enter_session(handle, &session);
  if (result != CKR_OK) return leave(result);
  if (user == CKU_CONTEXT_SPECIFIC) return leave(session->signing ? CKR_OK : CKR_OPERATION_NOT_INITIALIZED);
  if (user != CKU_USER) return leave(CKR_USER_TYPE_INVALID);
  if (is_logged_in) return leave(CKR_USER_ALREADY_LOGGED_IN);
  is_logged_in = true;
  return leave(CKR_OK);
}

CK_RV C_Logout(CK_SESSION_HANDLE handle) {
  struct session *session;
  CK_RV result = enter_session(handle, &session);
  if (result != CKR_OK) return leave(result);
  if (!is_logged_in) return leave(CKR_USER_NOT_LOGGED_IN);
  is_logged_in = false;
  return leave(CKR_OK);
}
