#include "CEnclaveCBOR.h"

#include <dlfcn.h>
#include <pthread.h>
#include <stdio.h>

// libcbor's `cbor_callbacks` and `cbor_decoder_result`, declared here so that no program needs its headers to build.
typedef void Mark(void *);
typedef void Count(void *, uint64_t);
typedef void Content(void *, const unsigned char *, uint64_t);
typedef struct {
  void (*unsigned8)(void *, uint8_t), (*unsigned16)(void *, uint16_t), (*unsigned32)(void *, uint32_t);
  Count *unsigned64, *negative64;
  void (*negative32)(void *, uint32_t), (*negative16)(void *, uint16_t), (*negative8)(void *, uint8_t);
  Mark *indefinite_bytes;
  Content *bytes, *text;
  Mark *indefinite_text, *indefinite_array;
  Count *array;
  Mark *indefinite_map;
  Count *map, *tag;
  void (*float16)(void *, float), (*float32)(void *, float), (*float64)(void *, double);
  Mark *undefined, *null;
  void (*boolean)(void *, bool);
  Mark *indefinite_end;
} Callbacks;

typedef struct {
  size_t read;
  int status;
  size_t required;
} Result;

static Result (*decode)(const void *, size_t, const Callbacks *, void *);

static void note(void *head, EnclaveCBORKind kind, uint64_t number) {
  *(EnclaveCBORHead *)head = (EnclaveCBORHead){kind, number, 0};
}

#define NOTING(name, kind, type) \
  static void name(void *head, type number) { note(head, EnclaveCBOR##kind, number); }
NOTING(unsigned8, Unsigned, uint8_t)
NOTING(unsigned16, Unsigned, uint16_t)
NOTING(unsigned32, Unsigned, uint32_t)
NOTING(unsigned64, Unsigned, uint64_t)
NOTING(negative8, Negative, uint8_t)
NOTING(negative16, Negative, uint16_t)
NOTING(negative32, Negative, uint32_t)
NOTING(negative64, Negative, uint64_t)
NOTING(array, Array, uint64_t)
NOTING(map, Map, uint64_t)
NOTING(tag, Malformed, uint64_t)
NOTING(boolean, Simple, bool)

static void bytes(void *head, const unsigned char *start, uint64_t count) { note(head, EnclaveCBORBytes, count); }
static void text(void *head, const unsigned char *start, uint64_t count) { note(head, EnclaveCBORText, count); }
static void indefinite(void *head) { note(head, EnclaveCBORMalformed, 0); }
static void simple(void *head) { note(head, EnclaveCBORSimple, 0); }
static void float32(void *head, float number) { simple(head); }
static void float64(void *head, double number) { simple(head); }

// Each release has a name of its own. Before 0.9, the lengths that are passed were a `size_t`.
static void load(void) {
  int oldest = sizeof(size_t) == sizeof(uint64_t) ? 8 : 9;
  for (int minor = 14; minor >= oldest && !decode; minor--) {
    char name[32];
    snprintf(name, sizeof name, "libcbor.so.0.%d", minor);
    void *library = dlopen(name, RTLD_NOW | RTLD_LOCAL);
    if (library) decode = dlsym(library, "cbor_stream_decode");
  }
}

bool enclave_cbor_next(const void *start, size_t count, EnclaveCBORHead *head) {
  static const Callbacks callbacks = {
      unsigned8,  unsigned16, unsigned32, unsigned64, negative64, negative32, negative16, negative8,
      indefinite, bytes,      text,       indefinite, indefinite, array,      indefinite, map,
      tag,        float32,    float32,    float64,    simple,     simple,     boolean,    indefinite,
  };
  static pthread_once_t once = PTHREAD_ONCE_INIT;
  pthread_once(&once, load);
  if (!decode) return false;
  note(head, EnclaveCBORMalformed, 0);
  if (count == 0) return true;
  Result result = decode(start, count, &callbacks, head);
  if (result.status != 0 || result.read > count) note(head, EnclaveCBORMalformed, 0);
  else head->read = result.read;
  return true;
}
