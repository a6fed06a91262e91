// The protocol's frames on a socket.
#include <errno.h>
#include <poll.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <time.h>

#include "agent.h"

enum { protocol_version = 1, length_size = 4, version_and_kind_size = 2, field_header_size = 1 + length_size };

int64_t milliseconds_now(void) {
  struct timespec now;
  clock_gettime(CLOCK_MONOTONIC, &now);
  return (int64_t)now.tv_sec * 1000 + now.tv_nsec / 1000000;
}

static uint8_t *put_length(uint8_t *at, size_t length) {
  for (int shift = 24; shift >= 0; shift -= 8) *at++ = (uint8_t)(length >> shift);
  return at;
}

static size_t get_length(const uint8_t *at) {
  return (size_t)at[0] << 24 | (size_t)at[1] << 16 | (size_t)at[2] << 8 | at[3];
}

// The host's signals do not end the wait, or lengthen it.
static bool wait_for(int socket, short event, int64_t deadline) {
  for (;;) {
    int64_t left = deadline - milliseconds_now();
    if (deadline != no_deadline && left <= 0) return false;
    int ready = poll(&(struct pollfd){.fd = socket, .events = event}, 1, deadline == no_deadline ? -1 : (int)left);
    if (ready > 0) return true;
    if (ready < 0 && errno != EINTR) return false;
  }
}

static CK_RV send_all(int socket, const uint8_t *bytes, size_t length, int64_t deadline) {
  while (length > 0) {
    ssize_t sent = send(socket, bytes, length, MSG_NOSIGNAL | MSG_DONTWAIT);
    if (sent >= 0) {
      bytes += sent;
      length -= (size_t)sent;
    } else if (errno == EPIPE || errno == ECONNRESET) {
      return CKR_DEVICE_REMOVED;
    } else if (errno != EAGAIN || !wait_for(socket, POLLOUT, deadline)) {
      return CKR_DEVICE_ERROR;
    }
  }
  return CKR_OK;
}

static CK_RV receive_all(int socket, uint8_t *bytes, size_t length, int64_t deadline) {
  for (size_t have = 0; have < length;) {
    ssize_t received = recv(socket, bytes + have, length - have, MSG_DONTWAIT);
    if (received > 0) {
      have += (size_t)received;
    } else if (received == 0 || errno == ECONNRESET) {
      return have == 0 ? CKR_DEVICE_REMOVED : CKR_DEVICE_ERROR;
    } else if (errno != EAGAIN || !wait_for(socket, POLLIN, deadline)) {
      return CKR_DEVICE_ERROR;
    }
  }
  return CKR_OK;
}

CK_RV frame_send(int socket, const struct message *message, int64_t deadline) {
  size_t size = length_size + version_and_kind_size;
  for (int tag = 0; tag < tag_count; tag++) {
    if (message->fields[tag].start) size += field_header_size + message->fields[tag].length;
  }
  uint8_t *frame = malloc(size);
  if (!frame) return CKR_HOST_MEMORY;

  uint8_t *at = put_length(frame, size - length_size);
  *at++ = protocol_version;
  *at++ = (uint8_t)message->kind;
  for (int tag = 0; tag < tag_count; tag++) {
    struct bytes field = message->fields[tag];
    if (!field.start) continue;
    *at++ = (uint8_t)tag;
    at = put_length(at, field.length);
    at = mempcpy(at, field.start, field.length);
  }
  CK_RV result = send_all(socket, frame, size, deadline);
  explicit_bzero(frame, size);
  free(frame);
  return result;
}

static bool parse(struct frame *frame) {
  const uint8_t *at = frame->storage, *end = at + frame->length;
  if (*at++ != protocol_version) return false;
  frame->message.kind = *at++;
  for (int last_tag = -1; at < end;) {
    if (end - at < field_header_size) return false;
    int tag = at[0];
    size_t length = get_length(at + 1);
    at += field_header_size;
    if (tag <= last_tag || length > (size_t)(end - at)) return false;
    if (tag < tag_count) frame->message.fields[tag] = (struct bytes){at, length};
    last_tag = tag;
    at += length;
  }
  return true;
}

// Whatever it returns, the frame is fit for `frame_wipe`.
CK_RV frame_receive(int socket, struct frame *frame, int64_t deadline) {
  *frame = (struct frame){0};
  uint8_t header[length_size];
  CK_RV result = receive_all(socket, header, sizeof header, deadline);
  if (result != CKR_OK) return result;
  size_t length = get_length(header);
  if (length < version_and_kind_size || length > longest_frame) return CKR_DEVICE_ERROR;
  frame->storage = malloc(length);
  if (!frame->storage) return CKR_HOST_MEMORY;
  frame->length = length;
  bool is_whole = receive_all(socket, frame->storage, length, deadline) == CKR_OK;
  return is_whole && parse(frame) ? CKR_OK : CKR_DEVICE_ERROR;
}

void frame_wipe(struct frame *frame) {
  if (frame->storage) explicit_bzero(frame->storage, frame->length);
  free(frame->storage);
}
