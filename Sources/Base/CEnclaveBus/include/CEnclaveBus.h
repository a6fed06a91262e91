#pragma once
// The few declarations of sd-bus's stable interface that we use. The library is loaded at run time, so with these no
// program needs its headers to build.
#include <stddef.h>
#include <stdint.h>

typedef struct sd_bus sd_bus;
typedef struct sd_bus_message sd_bus_message;

#pragma clang assume_nonnull begin

typedef sd_bus *_Nullable EnclaveBusHandle;
typedef sd_bus_message *_Nullable EnclaveMessageHandle;
typedef const char *_Nullable EnclaveText;

typedef struct {
  EnclaveText name;
  EnclaveText message;
  int needs_free;
} EnclaveBusError;

#define ENCLAVE_BUS_FUNCTIONS(EACH)                                                                                  \
  EACH(int, call, EnclaveBusHandle, EnclaveMessageHandle, uint64_t, EnclaveBusError *, EnclaveMessageHandle *_Nonnull) \
  EACH(void, error_free, EnclaveBusError *)                                                                          \
  EACH(int, flush, EnclaveBusHandle)                                                                                 \
  EACH(EnclaveBusHandle, flush_close_unref, EnclaveBusHandle)                                                        \
  EACH(int, get_fd, EnclaveBusHandle)                                                                                \
  EACH(int, message_append_array, EnclaveMessageHandle, char, const void *_Nullable, size_t)                         \
  EACH(int, message_append_basic, EnclaveMessageHandle, char, const void *)                                          \
  EACH(int, message_close_container, EnclaveMessageHandle)                                                           \
  EACH(int, message_enter_container, EnclaveMessageHandle, char, EnclaveText)                                        \
  EACH(int, message_exit_container, EnclaveMessageHandle)                                                            \
  EACH(EnclaveText, message_get_interface, EnclaveMessageHandle)                                                     \
  EACH(EnclaveText, message_get_member, EnclaveMessageHandle)                                                        \
  EACH(EnclaveText, message_get_path, EnclaveMessageHandle)                                                          \
  EACH(EnclaveText, message_get_sender, EnclaveMessageHandle)                                                        \
  EACH(EnclaveText, message_get_signature, EnclaveMessageHandle, int)                                                \
  EACH(int, message_is_method_call, EnclaveMessageHandle, EnclaveText, EnclaveText)                                  \
  EACH(int, message_new_method_call, EnclaveBusHandle, EnclaveMessageHandle *_Nonnull, EnclaveText, EnclaveText,     \
       EnclaveText, EnclaveText)                                                                                     \
  EACH(int, message_new_method_error, EnclaveMessageHandle, EnclaveMessageHandle *_Nonnull, const EnclaveBusError *) \
  EACH(int, message_new_method_return, EnclaveMessageHandle, EnclaveMessageHandle *_Nonnull)                         \
  EACH(int, message_new_signal, EnclaveBusHandle, EnclaveMessageHandle *_Nonnull, EnclaveText, EnclaveText,          \
       EnclaveText)                                                                                                  \
  EACH(int, message_open_container, EnclaveMessageHandle, char, EnclaveText)                                         \
  EACH(int, message_peek_type, EnclaveMessageHandle, char *, EnclaveText *_Nonnull)                                  \
  EACH(int, message_read_array, EnclaveMessageHandle, char, const void *_Nullable *_Nonnull, size_t *)               \
  EACH(int, message_read_basic, EnclaveMessageHandle, char, void *_Nullable)                                         \
  EACH(int, message_sensitive, EnclaveMessageHandle)                                                                 \
  EACH(EnclaveMessageHandle, message_unref, EnclaveMessageHandle)                                                    \
  EACH(int, open_system, EnclaveBusHandle *_Nonnull)                                                                 \
  EACH(int, open_user, EnclaveBusHandle *_Nonnull)                                                                   \
  EACH(int, process, EnclaveBusHandle, EnclaveMessageHandle *_Nonnull)                                               \
  EACH(int, send, EnclaveBusHandle, EnclaveMessageHandle, uint64_t *_Nullable)

#define ENCLAVE_BUS_MEMBER(result, name, ...) result (*_Nonnull name)(__VA_ARGS__);
typedef struct {
  ENCLAVE_BUS_FUNCTIONS(ENCLAVE_BUS_MEMBER)
} EnclaveSDBus;

// Loads libsystemd on first use, since linking it would slow the start of every command. Null if it is not installed.
const EnclaveSDBus *_Nullable enclave_sd_bus(void);

#pragma clang assume_nonnull end
