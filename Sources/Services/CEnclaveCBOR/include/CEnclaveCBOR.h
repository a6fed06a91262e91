// libcbor's streaming decoder, which allocates nothing, whatever length the input claims.
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

typedef enum __attribute__((enum_extensibility(closed))) {
  // Cut short, not CBOR, or what CTAP's canonical form rules out: a tag or an indefinite length.
  EnclaveCBORMalformed,
  EnclaveCBORUnsigned,
  // It stands for -1 - `number`.
  EnclaveCBORNegative,
  // The last `number` of the bytes that were read are the content.
  EnclaveCBORBytes,
  EnclaveCBORText,
  // `number` items or pairs follow.
  EnclaveCBORArray,
  EnclaveCBORMap,
  // A Boolean, a null or a float.
  EnclaveCBORSimple
} EnclaveCBORKind;

typedef struct {
  EnclaveCBORKind kind;
  uint64_t number;
  size_t read;
} EnclaveCBORHead;

// Reads the head of one item. It loads libcbor on first use, and is false if that is not installed.
bool enclave_cbor_next(const void *bytes, size_t count, EnclaveCBORHead *head);
