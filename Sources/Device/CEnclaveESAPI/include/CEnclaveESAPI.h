#pragma once

// First, so that both modules share one declaration of the TPM's types.
#include "CEnclaveMU.h"

#include <tss2/tss2_esys.h>
#include <tss2/tss2_rc.h>
#include <tss2/tss2_tctildr.h>

/// Hears of each command once its answer has come: its code, the answer's, and the time in between.
typedef void (*EnclaveCommandObserver)(void *context, uint32_t command, uint32_t response, int64_t nanoseconds);

/// A TCTI that passes everything to another, and times it. It keeps nothing of a command but its code.
typedef struct {
  TSS2_TCTI_CONTEXT_COMMON_V1 common;
  TSS2_TCTI_CONTEXT *inner;
  EnclaveCommandObserver observer;
  void *context;
  uint32_t command;
  int64_t started;
} EnclaveTimedTCTI;

/// `timed` needs no finalizing, and must outlast the ESAPI context that is given the result.
TSS2_TCTI_CONTEXT *enclave_timed_tcti(EnclaveTimedTCTI *timed, TSS2_TCTI_CONTEXT *inner,
                                      EnclaveCommandObserver observer, void *context);
