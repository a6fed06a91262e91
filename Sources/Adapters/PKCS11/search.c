// Finding objects. Each search asks the agent anew, so a host that runs for months sees new keys and certificates.
#include <stdlib.h>
#include <string.h>

#include "agent.h"
#include "objects.h"

// How much of the agent's lists a template can match.
struct scope {
  bool has_keys, has_certificates;
  // Empty for every key.
  char name[longest_name + 1];
};

static void narrow_to_label(struct scope *scope, const CK_ATTRIBUTE *label) {
  if (label->ulValueLen == 0 || label->ulValueLen > longest_name) return;
  char name[longest_name + 1] = {0};
  memcpy(name, label->pValue, label->ulValueLen);
  // Any other label, such as an issuer's, is looked for among all.
  size_t plain = strspn(name, "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789._-@");
  if (plain == label->ulValueLen) strcpy(scope->name, name);
}

static struct scope scope_of(const CK_ATTRIBUTE *template, CK_ULONG count) {
  struct scope scope = {.has_keys = true, .has_certificates = true};
  for (CK_ULONG index = 0; index < count; index++) {
    CK_OBJECT_CLASS class;
    if (template[index].type == CKA_LABEL) narrow_to_label(&scope, &template[index]);
    if (template[index].type == CKA_CLASS && attribute_as_number(&template[index], &class)) {
      scope.has_keys = class == CKO_PRIVATE_KEY || class == CKO_PUBLIC_KEY;
      scope.has_certificates = class == CKO_CERTIFICATE;
    }
  }
  return scope;
}

void search_end(struct search *search) {
  free(search->found);
  *search = (struct search){0};
}

static size_t collect(const CK_ATTRIBUTE *template, CK_ULONG count, CK_OBJECT_HANDLE *found) {
  size_t matches = 0;
  for (size_t index = 0; index < objects.count; index++) {
    if (!object_matches(objects.items[index], template, count)) continue;
    if (found) found[matches] = objects.items[index]->handle;
    matches++;
  }
  return matches;
}

static CK_RV refresh_for(const CK_ATTRIBUTE *template, CK_ULONG count) {
  struct scope scope = scope_of(template, count);
  // NSS looks for trust records and revocation lists all the time.
  if (!scope.has_keys && !scope.has_certificates) return CKR_OK;
  // What is known already is better than making this thread wait for another's prompt.
  if (agent_is_held_by_prompt() && collect(template, count, NULL) > 0) return CKR_OK;
  return objects_refresh(scope.name[0] ? scope.name : NULL, scope.has_certificates);
}

CK_RV C_FindObjectsInit(CK_SESSION_HANDLE handle, CK_ATTRIBUTE *template, CK_ULONG count) {
  struct session *session;
  CK_RV result = enter_session(handle, &session);
  if (result != CKR_OK) return leave(result);
  if (!template_is_readable(template, count)) return leave(CKR_ARGUMENTS_BAD);
  result = refresh_for(template, count);
  if (result != CKR_OK) return leave(result);

  session = session_find(handle);
  if (!session) return leave(CKR_SESSION_CLOSED);
  if (session->search.is_active) return leave(CKR_OPERATION_ACTIVE);
  CK_OBJECT_HANDLE *found = calloc(objects.count + 1, sizeof *found);
  if (!found) return leave(CKR_HOST_MEMORY);
  session->search = (struct search){.is_active = true, .found = found, .count = collect(template, count, found)};
  return leave(CKR_OK);
}

CK_RV C_FindObjects(CK_SESSION_HANDLE handle, CK_OBJECT_HANDLE *found, CK_ULONG room, CK_ULONG *count) {
  struct session *session;
  CK_RV result = enter_session(handle, &session);
  if (result != CKR_OK) return leave(result);
  if (!found || !count) return leave(CKR_ARGUMENTS_BAD);
  struct search *search = &session->search;
  if (!search->is_active) return leave(CKR_OPERATION_NOT_INITIALIZED);
  *count = 0;
  while (*count < room && search->given < search->count) found[(*count)++] = search->found[search->given++];
  return leave(CKR_OK);
}

CK_RV C_FindObjectsFinal(CK_SESSION_HANDLE handle) {
  struct session *session;
  CK_RV result = enter_session(handle, &session);
  if (result != CKR_OK) return leave(result);
  if (!session->search.is_active) return leave(CKR_OPERATION_NOT_INITIALIZED);
  search_end(&session->search);
  return leave(CKR_OK);
}
