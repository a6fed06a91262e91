// The module's life: loading, initializing, forking and unloading.
#include "module.h"

#include "agent.h"
#include "objects.h"

pthread_mutex_t module_lock = PTHREAD_MUTEX_INITIALIZER;

// A child may go on with what it inherited, or call C_Initialize again as the standard tells it to.
static enum { not_initialized, initialized, inherited } stage;

bool module_is_initialized(void) { return stage != not_initialized; }

CK_RV enter(void) {
  pthread_mutex_lock(&module_lock);
  return module_is_initialized() ? CKR_OK : CKR_CRYPTOKI_NOT_INITIALIZED;
}

CK_RV enter_slot(CK_SLOT_ID slot) {
  CK_RV result = enter();
  if (result != CKR_OK) return result;
  return slot == the_slot ? CKR_OK : CKR_SLOT_ID_INVALID;
}

CK_RV enter_session(CK_SESSION_HANDLE handle, struct session **session) {
  CK_RV result = enter();
  if (result != CKR_OK) return result;
  *session = session_find(handle);
  return *session ? CKR_OK : CKR_SESSION_HANDLE_INVALID;
}

CK_RV leave(CK_RV result) {
  pthread_mutex_unlock(&module_lock);
  return result;
}

static void finalize(void) {
  stage = not_initialized;
  sessions_close_all();
  objects_remove_all();
  agent_hang_up();
}

static void before_fork(void) { pthread_mutex_lock(&module_lock); }

static void after_fork_in_parent(void) { pthread_mutex_unlock(&module_lock); }

static void after_fork_in_child(void) {
  if (stage == initialized) stage = inherited;
  agent_leave_to_parent();
  secrets_remove(CK_INVALID_HANDLE);
  pthread_mutex_unlock(&module_lock);
}

__attribute__((constructor)) static void load(void) {
  private_agent_note_folder();
  // libc drops these handlers at dlclose.
  pthread_atfork(before_fork, after_fork_in_parent, after_fork_in_child);
}

// For a host that calls dlclose without C_Finalize. This runs at exit too, perhaps in a signal handler that has
// interrupted the lock's holder, so it must not wait.
__attribute__((destructor)) static void unload(void) {
  if (pthread_mutex_trylock(&module_lock) != 0) return;
  finalize();
  pthread_mutex_unlock(&module_lock);
}

static CK_RV check_arguments(const CK_C_INITIALIZE_ARGS *given) {
  if (given->pReserved) return CKR_ARGUMENTS_BAD;
  int callbacks = !!given->CreateMutex + !!given->DestroyMutex + !!given->LockMutex + !!given->UnlockMutex;
  if (callbacks == 0) return CKR_OK;
  if (callbacks < 4) return CKR_ARGUMENTS_BAD;
  return given->flags & CKF_OS_LOCKING_OK ? CKR_OK : CKR_CANT_LOCK;
}

// It reaches no agent, since many programs load every registered module and never use one.
CK_RV C_Initialize(void *arguments) {
  CK_RV result = arguments ? check_arguments(arguments) : CKR_OK;
  if (result != CKR_OK) return result;
  pthread_mutex_lock(&module_lock);
  if (stage == initialized) return leave(CKR_CRYPTOKI_ALREADY_INITIALIZED);
  sessions_close_all();
  stage = initialized;
  return leave(CKR_OK);
}

CK_RV C_Finalize(void *reserved) {
  if (reserved) return CKR_ARGUMENTS_BAD;
  CK_RV result = enter();
  if (result == CKR_OK) finalize();
  return leave(result);
}
