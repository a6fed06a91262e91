// Talking to `enclave agent`, as docs/reference/agent-protocol.md says.
#pragma once

#include "module.h"

enum kind {
  kind_keys = 1,
  kind_certificates = 2,
  kind_sign = 3,
  kind_agree = 4,
  kind_hash = 9,
  kind_done = 128,
  kind_item = 129,
  kind_waiting = 130,
  kind_failure = 131,
};

enum tag {
  tag_name = 1,
  tag_point = 2,
  tag_usage = 4,
  tag_flags = 5,
  tag_digest = 6,
  tag_peer = 7,
  tag_result = 8,
  tag_certificate = 12,
  tag_subject = 13,
  tag_issuer = 14,
  tag_serial_number = 15,
  tag_hash_number = 16,
  tag_hash_start = 17,
  tag_piece = 18,
  tag_hash_end = 19,
  tag_error_code = 40,
  tag_count,
};

// A frame's fields, by tag. One that is absent has no `start`.
struct message {
  enum kind kind;
  struct bytes fields[tag_count];
};

struct question {
  struct message request;
  // For a result, which has to be exactly this long.
  uint8_t *result;
  size_t result_length;
  // For a list. It is called without the module's lock.
  CK_RV (*take_item)(void *list, const struct message *item);
  void *list;
  // If not 0, no other connection will do. Afterwards it is the connection that answered.
  uint64_t connection;
};

// agent.c

// Lets go of the module's lock while it waits. An agent that cannot be reached or understood is CKR_DEVICE_ERROR.
CK_RV agent_ask(struct question *question);
// Waits, without the module's lock, until the connection is free or its user waits for a person. True in that case.
bool agent_is_held_by_prompt(void);
void agent_hang_up(void);
void agent_leave_to_parent(void);

// frames.c

enum { longest_frame = 1114112, no_deadline = 0 };

struct frame {
  struct message message;
  uint8_t *storage;
  size_t length;
};

// Deadlines are in milliseconds of this clock.
int64_t milliseconds_now(void);
// These give CKR_DEVICE_REMOVED if the other end had hung up before the frame began.
CK_RV frame_send(int socket, const struct message *message, int64_t deadline);
CK_RV frame_receive(int socket, struct frame *frame, int64_t deadline);
void frame_wipe(struct frame *frame);

// private_agent.c

void private_agent_note_folder(void);
// Starts an agent that serves `socket`, and ends when the other end of that closes.
bool private_agent_start(int socket);
