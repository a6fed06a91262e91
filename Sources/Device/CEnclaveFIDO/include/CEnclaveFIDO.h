#pragma once

// The few declarations of libfido2 1.9 that we use. It is loaded at run time, so no program needs its headers to build.
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define FIDO_EXT_HMAC_SECRET 1
#define FIDO_OPT_FALSE 1
#define COSE_ES256 -7

#pragma clang assume_nonnull begin

typedef struct fido_dev_info *_Nullable FIDOList;
typedef struct fido_dev *_Nullable FIDODevice;
typedef struct fido_cred *_Nullable FIDOCredential;
typedef struct fido_assert *_Nullable FIDOAssertion;
typedef const unsigned char *_Nullable FIDOBytes;
typedef const char *_Nullable FIDOText;

#define ENCLAVE_FIDO_FUNCTIONS(EACH)                                                        \
  EACH(int, assert_allow_cred, FIDOAssertion, FIDOBytes, size_t)                            \
  EACH(size_t, assert_authdata_len, FIDOAssertion, size_t)                                  \
  EACH(FIDOBytes, assert_authdata_ptr, FIDOAssertion, size_t)                               \
  EACH(size_t, assert_count, FIDOAssertion)                                                 \
  EACH(uint8_t, assert_flags, FIDOAssertion, size_t)                                        \
  EACH(void, assert_free, FIDOAssertion *_Nonnull)                                          \
  EACH(size_t, assert_hmac_secret_len, FIDOAssertion, size_t)                               \
  EACH(FIDOBytes, assert_hmac_secret_ptr, FIDOAssertion, size_t)                            \
  EACH(size_t, assert_id_len, FIDOAssertion, size_t)                                        \
  EACH(FIDOBytes, assert_id_ptr, FIDOAssertion, size_t)                                     \
  EACH(FIDOAssertion, assert_new, void)                                                     \
  EACH(int, assert_set_clientdata_hash, FIDOAssertion, FIDOBytes, size_t)                   \
  EACH(int, assert_set_extensions, FIDOAssertion, int)                                      \
  EACH(int, assert_set_hmac_salt, FIDOAssertion, FIDOBytes, size_t)                         \
  EACH(int, assert_set_rp, FIDOAssertion, FIDOText)                                         \
  EACH(int, assert_set_up, FIDOAssertion, int)                                              \
  EACH(size_t, assert_sig_len, FIDOAssertion, size_t)                                       \
  EACH(FIDOBytes, assert_sig_ptr, FIDOAssertion, size_t)                                    \
  EACH(void, cred_free, FIDOCredential *_Nonnull)                                           \
  EACH(size_t, cred_id_len, FIDOCredential)                                                 \
  EACH(FIDOBytes, cred_id_ptr, FIDOCredential)                                              \
  EACH(FIDOCredential, cred_new, void)                                                      \
  EACH(int, cred_set_clientdata_hash, FIDOCredential, FIDOBytes, size_t)                    \
  EACH(int, cred_set_extensions, FIDOCredential, int)                                       \
  EACH(int, cred_set_rp, FIDOCredential, FIDOText, FIDOText)                                \
  EACH(int, cred_set_type, FIDOCredential, int)                                             \
  EACH(int, cred_set_user, FIDOCredential, FIDOBytes, size_t, FIDOText, FIDOText, FIDOText) \
  EACH(int, dev_cancel, FIDODevice)                                                         \
  EACH(int, dev_close, FIDODevice)                                                          \
  EACH(void, dev_free, FIDODevice *_Nonnull)                                                \
  EACH(int, dev_get_assert, FIDODevice, FIDOAssertion, FIDOText)                            \
  EACH(int, dev_get_retry_count, FIDODevice, int *_Nonnull)                                 \
  EACH(bool, dev_has_pin, FIDODevice)                                                       \
  EACH(void, dev_info_free, FIDOList *_Nonnull, size_t)                                     \
  EACH(int, dev_info_manifest, FIDOList, size_t, size_t *_Nonnull)                          \
  EACH(FIDOList, dev_info_new, size_t)                                                      \
  EACH(FIDOText, dev_info_path, FIDOList)                                                   \
  EACH(FIDOList, dev_info_ptr, FIDOList, size_t)                                            \
  EACH(int, dev_make_cred, FIDODevice, FIDOCredential, FIDOText)                            \
  EACH(FIDODevice, dev_new, void)                                                           \
  EACH(int, dev_open, FIDODevice, FIDOText)                                                 \
  EACH(int, dev_set_timeout, FIDODevice, int)                                               \
  EACH(FIDOText, strerr, int)

#define ENCLAVE_FIDO_MEMBER(result, name, ...) result (*_Nonnull name)(__VA_ARGS__);
typedef struct {
  ENCLAVE_FIDO_FUNCTIONS(ENCLAVE_FIDO_MEMBER)
} EnclaveFIDO;

// Loads libfido2 on first use. Null if it is not installed.
const EnclaveFIDO *_Nullable enclave_fido(void);

#pragma clang assume_nonnull end
