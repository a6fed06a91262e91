// Plays libFuzzer's input to the PKCS#11 module as all that an agent ever says, while a host lists, reads and signs.
// It is linked with the module's sources, in the place of private_agent.c.
#include <stdio.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <unistd.h>

#include "agent.h"
#include "objects.h"

enum { most_objects = 16, signature_length = 64 };

static struct bytes replies;
static int agent_end = -1;

void private_agent_note_folder(void) {}

bool private_agent_start(int socket) {
  if (agent_end >= 0) return false;
  agent_end = dup(socket);
  if (write(agent_end, replies.start, replies.length) != (ssize_t)replies.length) abort();
  shutdown(agent_end, SHUT_WR);
  return true;
}

static void read_attributes(CK_SESSION_HANDLE session, CK_OBJECT_HANDLE object) {
  static const CK_ATTRIBUTE_TYPE types[] = {
    CKA_LABEL, CKA_ID, CKA_VALUE, CKA_SUBJECT, CKA_ISSUER, CKA_SERIAL_NUMBER, CKA_EC_POINT, CKA_PUBLIC_KEY_INFO,
  };
  for (size_t index = 0; index < COUNT_OF(types); index++) {
    CK_ATTRIBUTE attribute = {.type = types[index]};
    if (C_GetAttributeValue(session, object, &attribute, 1) != CKR_OK) continue;
    // No larger than the module asked for, so that the sanitizer sees one byte too many.
    attribute.pValue = malloc(attribute.ulValueLen);
    if (C_GetAttributeValue(session, object, &attribute, 1) != CKR_OK) abort();
    free(attribute.pValue);
  }
}

static bool sign(CK_SESSION_HANDLE session, CK_OBJECT_HANDLE key) {
  CK_BYTE digest[32] = {0}, signature[signature_length];
  CK_ULONG length = sizeof signature;
  if (C_SignInit(session, &(CK_MECHANISM){.mechanism = CKM_ECDSA}, key) != CKR_OK) return false;
  if (C_Sign(session, digest, sizeof digest, signature, &length) != CKR_OK) return false;
  if (length != signature_length) abort();
  return true;
}

// Gives the number of signatures that the host got.
static int play(struct bytes input) {
  replies = input;
  CK_SESSION_HANDLE session;
  if (C_Initialize(NULL) != CKR_OK || C_OpenSession(the_slot, CKF_SERIAL_SESSION, NULL, NULL, &session) != CKR_OK) abort();
  int signatures = 0;
  // The second listing is merged with the first.
  for (int round = 0; round < 2 && C_FindObjectsInit(session, NULL, 0) == CKR_OK; round++) {
    CK_OBJECT_HANDLE found[most_objects];
    CK_ULONG count;
    if (C_FindObjects(session, found, most_objects, &count) != CKR_OK || C_FindObjectsFinal(session) != CKR_OK) abort();
    for (CK_ULONG index = 0; index < count; index++) {
      read_attributes(session, found[index]);
      signatures += sign(session, found[index]);
    }
  }
  if (C_Finalize(NULL) != CKR_OK) abort();
  close(agent_end);
  agent_end = -1;
  return signatures;
}

static struct bytes make_seed(void) {
  static const uint8_t filler[point_length] = {4}, one[] = {1};
  struct bytes name = text_as_bytes("k"), small = {one, 1};
  struct message done = {.kind = kind_done}, script[] = {
    {kind_item, {[tag_name] = name, [tag_point] = {filler, point_length}, [tag_usage] = small, [tag_flags] = small}},
    done,
    {kind_item, {[tag_name] = name, [tag_certificate] = small, small, small, small}},
    done,
    {.kind = kind_waiting},
    {kind_done, {[tag_result] = {filler, signature_length}}},
    {kind_failure, {[tag_error_code] = text_as_bytes("locked-out")}},
  };
  static uint8_t seed[1024];
  int ends[2];
  if (socketpair(AF_UNIX, SOCK_STREAM, 0, ends) != 0) abort();
  for (size_t index = 0; index < COUNT_OF(script); index++) frame_send(ends[0], &script[index], no_deadline);
  ssize_t length = read(ends[1], seed, sizeof seed);
  if (length <= 0) abort();
  close(ends[0]);
  close(ends[1]);
  return (struct bytes){seed, (size_t)length};
}

int LLVMFuzzerInitialize(int *count, char ***words) {
  (void)count, (void)words;
  unsetenv("ENCLAVE_AGENT");
  struct bytes seed = make_seed();
  // A seed that is refused would leave all that lies behind the refusal untried.
  if (play(seed) != 1) abort();
  const char *corpus = getenv("ENCLAVE_FUZZ_CORPUS");
  if (!corpus) return 0;
  char path[4096];
  snprintf(path, sizeof path, "%s/seed", corpus);
  FILE *file = fopen(path, "w");
  if (!file || fwrite(seed.start, seed.length, 1, file) != 1 || fclose(file) != 0) abort();
  return 0;
}

int LLVMFuzzerTestOneInput(const uint8_t *start, size_t length) {
  play((struct bytes){start, length});
  return 0;
}
