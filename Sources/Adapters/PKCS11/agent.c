// The process's one connection to an agent, on which threads take turns.
#include "agent.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <unistd.h>

enum {
  // Longer than the agent waits for a TPM, so that its own error comes first. No limit holds while a person is asked.
  patience_seconds = 120,
  most_replies = 100000,
  most_reply_bytes = 64 << 20,
};

static struct {
  int socket;
  // These tell whether the descriptor is still ours: a daemon may close all that it has, and reuse the numbers.
  dev_t device;
  ino_t inode;
  pid_t owner;
  uint64_t number;
} connection = {.socket = -1};

static enum { turn_free, turn_taken, turn_prompting } turn;
static pthread_cond_t turn_changed = PTHREAD_COND_INITIALIZER;

static const struct {
  const char *code;
  CK_RV result;
} errors[] = {
  {"authentication-failed", CKR_PIN_INCORRECT},
  {"authentication-required", CKR_USER_NOT_LOGGED_IN},
  {"authentication-cancelled", CKR_FUNCTION_CANCELED},
  {"locked-out", CKR_PIN_LOCKED},
  {"policy-not-met", CKR_FUNCTION_REJECTED},
  {"not-found", CKR_KEY_HANDLE_INVALID},
  {"wrong-tpm", CKR_TOKEN_NOT_RECOGNIZED},
  {"invalid-argument", CKR_ARGUMENTS_BAD},
  {"malformed-input", CKR_DATA_INVALID},
  {"input-too-large", CKR_DATA_LEN_RANGE},
  {"unavailable", CKR_DEVICE_ERROR},
  {"timed-out", CKR_DEVICE_ERROR},
  {"input-output", CKR_DEVICE_ERROR},
};

static CK_RV result_for(struct bytes code) {
  for (size_t index = 0; index < COUNT_OF(errors); index++) {
    const char *known = errors[index].code;
    if (code.length == strlen(known) && memcmp(code.start, known, code.length) == 0) return errors[index].result;
  }
  return CKR_FUNCTION_FAILED;
}

// A thread that was cancelled in here would keep the lock or the turn for ever.
static int defer_cancellation(void) {
  int previous;
  pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &previous);
  return previous;
}

static void set_turn(int state) {
  turn = state;
  pthread_cond_broadcast(&turn_changed);
}

static bool has_socket(void) {
  struct stat status;
  if (connection.socket < 0 || fstat(connection.socket, &status) != 0) return false;
  return status.st_dev == connection.device && status.st_ino == connection.inode;
}

// A child that was made without fork's handlers still has its parent's socket.
static bool is_connected(void) { return has_socket() && connection.owner == getpid(); }

static void disconnect(void) {
  int cancellation = defer_cancellation();
  if (has_socket()) close(connection.socket);
  connection.socket = -1;
  pthread_setcancelstate(cancellation, NULL);
}

static bool adopt(int socket) {
  if (socket >= 0 && socket <= STDERR_FILENO) {
    // The host has closed a standard descriptor, and what it prints there must not reach the agent.
    int higher = fcntl(socket, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
    close(socket);
    socket = higher;
  }
  struct stat status;
  if (socket < 0 || fstat(socket, &status) != 0) return false;
  connection.socket = socket;
  connection.device = status.st_dev;
  connection.inode = status.st_ino;
  connection.owner = getpid();
  connection.number++;
  return true;
}

static bool connect_to(const char *path) {
  struct sockaddr_un address = {.sun_family = AF_UNIX};
  if (strlen(path) >= sizeof address.sun_path) return false;
  strcpy(address.sun_path, path);
  if (!adopt(socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0))) return false;

  // It waits if the agent's queue is full.
  int socket = connection.socket;
  setsockopt(socket, SOL_SOCKET, SO_SNDTIMEO, &(struct timeval){.tv_sec = patience_seconds}, sizeof(struct timeval));
  int64_t deadline = milliseconds_now() + patience_seconds * 1000;
  int status;
  pthread_mutex_unlock(&module_lock);
  do {
    status = connect(socket, (struct sockaddr *)&address, sizeof address);
  } while (status != 0 && errno == EINTR && milliseconds_now() < deadline);
  pthread_mutex_lock(&module_lock);
  return status == 0;
}

// The lock stays held, so that no fork can copy the agent's end and hide its death from us.
static bool connect_to_private_agent(void) {
  int ends[2];
  if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) != 0) return false;
  bool has_started = adopt(ends[0]) && private_agent_start(ends[1]);
  close(ends[1]);
  return has_started;
}

// An agent that is named but dead is an error. A private one in its place would offer other keys, unconfined.
static bool reconnect(void) {
  disconnect();
  const char *path = secure_getenv("ENCLAVE_AGENT");
  return path && *path ? connect_to(path) : connect_to_private_agent();
}

struct progress {
  int64_t deadline;
  size_t replies, bytes;
  // The last reply has come, so the connection is fit for another request.
  bool is_over;
};

static CK_RV take_reply(struct question *question, const struct message *reply, struct progress *progress) {
  switch (reply->kind) {
    case kind_waiting:
      progress->deadline = no_deadline;
      pthread_mutex_lock(&module_lock);
      set_turn(turn_prompting);
      pthread_mutex_unlock(&module_lock);
      return CKR_OK;
    case kind_item:
      return question->take_item ? question->take_item(question->list, reply) : CKR_DEVICE_ERROR;
    case kind_failure:
      progress->is_over = true;
      return result_for(reply->fields[tag_error_code]);
    case kind_done:
      progress->is_over = true;
      if (!question->result) return CKR_OK;
      if (reply->fields[tag_result].length != question->result_length) return CKR_DEVICE_ERROR;
      memcpy(question->result, reply->fields[tag_result].start, question->result_length);
      return CKR_OK;
    default:
      return CKR_DEVICE_ERROR;
  }
}

// Gives CKR_DEVICE_REMOVED only if the agent hung up without a word.
static CK_RV exchange(struct question *question) {
  struct progress progress = {.deadline = milliseconds_now() + patience_seconds * 1000};
  int socket = connection.socket;
  question->connection = connection.number;
  pthread_mutex_unlock(&module_lock);

  CK_RV result = frame_send(socket, &question->request, progress.deadline);
  while (result == CKR_OK && !progress.is_over) {
    struct frame frame;
    result = frame_receive(socket, &frame, progress.deadline);
    if (result == CKR_DEVICE_REMOVED && progress.replies > 0) result = CKR_DEVICE_ERROR;
    progress.replies++;
    progress.bytes += frame.length;
    if (progress.replies > most_replies || progress.bytes > most_reply_bytes) result = CKR_DEVICE_MEMORY;
    if (result == CKR_OK) result = take_reply(question, &frame.message, &progress);
    frame_wipe(&frame);
  }

  pthread_mutex_lock(&module_lock);
  if (!progress.is_over) disconnect();
  return result;
}

static CK_RV ask_in_turn(struct question *question) {
  if (question->connection != 0) {
    bool is_same = is_connected() && connection.number == question->connection;
    return is_same ? exchange(question) : CKR_DEVICE_ERROR;
  }
  // The agent may have dropped an idle connection, or been restarted. A request that it had begun to answer is never
  // sent again, since that could show a second prompt or spend a second try.
  if (is_connected()) {
    CK_RV result = exchange(question);
    if (result != CKR_DEVICE_REMOVED || !module_is_initialized()) return result;
  }
  if (reconnect()) return exchange(question);
  disconnect();
  return CKR_DEVICE_ERROR;
}

CK_RV agent_ask(struct question *question) {
  int cancellation = defer_cancellation();
  CK_RV result = CKR_OK;
  while (turn != turn_free) pthread_cond_wait(&turn_changed, &module_lock);
  if (module_is_initialized()) {
    set_turn(turn_taken);
    result = ask_in_turn(question);
    set_turn(turn_free);
  }
  if (!module_is_initialized()) {
    disconnect();
    result = CKR_CRYPTOKI_NOT_INITIALIZED;
  }
  pthread_setcancelstate(cancellation, NULL);
  // Hosts take CKR_DEVICE_REMOVED to mean that their sessions are gone.
  return result == CKR_DEVICE_REMOVED ? CKR_DEVICE_ERROR : result;
}

bool agent_is_held_by_prompt(void) {
  int cancellation = defer_cancellation();
  while (turn == turn_taken) pthread_cond_wait(&turn_changed, &module_lock);
  pthread_setcancelstate(cancellation, NULL);
  return turn == turn_prompting;
}

void agent_hang_up(void) {
  // This withdraws a prompt and wakes the thread that waits for it, which then closes the socket itself.
  if (is_connected()) shutdown(connection.socket, SHUT_RDWR);
  if (turn == turn_free) disconnect();
}

void agent_leave_to_parent(void) {
  disconnect();
  // The threads that had the turn, or waited for it, are not in this process.
  turn = turn_free;
  turn_changed = (pthread_cond_t)PTHREAD_COND_INITIALIZER;
}
