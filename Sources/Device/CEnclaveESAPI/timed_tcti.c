#include "CEnclaveESAPI.h"

#include <time.h>

static int64_t now(void) {
  struct timespec time;
  clock_gettime(CLOCK_MONOTONIC, &time);
  return (int64_t)time.tv_sec * 1000000000 + time.tv_nsec;
}

// A command and its answer both have their code after a tag and a length.
static uint32_t code_of(const uint8_t *message, size_t length) {
  size_t offset = sizeof(TPM2_ST) + sizeof(UINT32);
  uint32_t code = 0;
  return Tss2_MU_UINT32_Unmarshal(message, length, &offset, &code) == TSS2_RC_SUCCESS ? code : 0;
}

static TSS2_RC transmit(TSS2_TCTI_CONTEXT *tcti, size_t length, const uint8_t *command) {
  EnclaveTimedTCTI *timed = (EnclaveTimedTCTI *)tcti;
  timed->command = code_of(command, length);
  timed->started = now();
  return Tss2_Tcti_Transmit(timed->inner, length, command);
}

static TSS2_RC receive(TSS2_TCTI_CONTEXT *tcti, size_t *length, uint8_t *response, int32_t timeout) {
  EnclaveTimedTCTI *timed = (EnclaveTimedTCTI *)tcti;
  TSS2_RC result = Tss2_Tcti_Receive(timed->inner, length, response, timeout);
  // A first call, with no buffer, only asks for the length.
  if (result == TSS2_RC_SUCCESS && response != NULL) {
    timed->observer(timed->context, timed->command, code_of(response, *length), now() - timed->started);
  }
  return result;
}

TSS2_TCTI_CONTEXT *enclave_timed_tcti(EnclaveTimedTCTI *timed, TSS2_TCTI_CONTEXT *inner,
                                      EnclaveCommandObserver observer, void *context) {
  *timed = (EnclaveTimedTCTI){
      .common = {.version = 1, .transmit = transmit, .receive = receive},
      .inner = inner,
      .observer = observer,
      .context = context,
  };
  return (TSS2_TCTI_CONTEXT *)timed;
}
