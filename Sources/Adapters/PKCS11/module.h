// The module's one lock, and its sessions.
//
// Every entry point runs with the lock held. Only `agent_ask` lets go of it, so that a prompt holds up neither other
// threads nor a fork. Pointers to sessions and objects are stale after that call, and have to be looked up again.
#pragma once

#include <p11-kit/pkcs11.h>
#include <pthread.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

#define COUNT_OF(array) (sizeof(array) / sizeof *(array))

enum { the_slot = 0, most_sessions = 4096 };

struct bytes {
  const uint8_t *start;
  size_t length;
};

static inline struct bytes text_as_bytes(const char *text) {
  return (struct bytes){(const uint8_t *)text, strlen(text)};
}

struct search {
  bool is_active;
  CK_OBJECT_HANDLE *found;
  size_t count, given;
};

struct session {
  CK_SESSION_HANDLE handle;
  CK_FLAGS flags;
  struct search search;
  struct signing *signing;
  struct session *next;
};

// module.c

extern pthread_mutex_t module_lock;
bool module_is_initialized(void);

// Each `enter` takes the lock even when it fails, so that every entry point ends with `leave`.
CK_RV enter(void);
CK_RV enter_slot(CK_SLOT_ID slot);
CK_RV enter_session(CK_SESSION_HANDLE handle, struct session **session);
CK_RV leave(CK_RV result);

// sessions.c

struct session *session_find(CK_SESSION_HANDLE handle);
CK_ULONG sessions_count(CK_FLAGS having);
void sessions_close_all(void);

// search.c and signing.c

void search_end(struct search *search);
void signing_free(struct signing *signing);
