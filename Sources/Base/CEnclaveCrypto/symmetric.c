#include "support.h"

#include <errno.h>
#include <openssl/core_names.h>
#include <openssl/evp.h>
#include <openssl/kdf.h>

enum { KEY_LENGTH = 16, IV_LENGTH = 16 };

static const char *const hash_names[] = {
    [EnclaveHashSHA1] = "SHA1",     [EnclaveHashSHA224] = "SHA224", [EnclaveHashSHA256] = "SHA256",
    [EnclaveHashSHA384] = "SHA384", [EnclaveHashSHA512] = "SHA512",
};

const char *enclave_hash_name(EnclaveHash hash) { return hash_names[hash]; }

bool enclave_random(void *output, size_t count) {
  return settle(count == 0 || RAND_bytes_ex(NULL, output, count, 0) == 1);
}

bool enclave_hmac(EnclaveHash hash, EnclaveBytes key, EnclaveBytes message, void *output, size_t count) {
  return settle(EVP_Q_mac(NULL, "HMAC", NULL, hash_names[hash], NULL, start_of(key), key.count, start_of(message),
                          message.count, output, count, NULL) != NULL);
}

static OSSL_PARAM octets(const char *name, EnclaveBytes bytes) {
  return OSSL_PARAM_construct_octet_string(name, (void *)start_of(bytes), bytes.count);
}

static bool derive(const char *name, EnclaveHash hash, EnclaveBytes secret, EnclaveBytes salt, EnclaveBytes info,
                   void *output, size_t count) {
  OSSL_PARAM parameters[6], *next = parameters;
  if (!strcmp(name, OSSL_KDF_NAME_KBKDF)) *next++ = OSSL_PARAM_construct_utf8_string(OSSL_KDF_PARAM_MAC, "HMAC", 0);
  *next++ = OSSL_PARAM_construct_utf8_string(OSSL_KDF_PARAM_DIGEST, (char *)hash_names[hash], 0);
  *next++ = octets(OSSL_KDF_PARAM_KEY, secret);
  if (salt.count) *next++ = octets(OSSL_KDF_PARAM_SALT, salt);
  if (info.count) *next++ = octets(OSSL_KDF_PARAM_INFO, info);
  *next = OSSL_PARAM_construct_end();

  EVP_KDF *kdf = EVP_KDF_fetch(NULL, name, NULL);
  EVP_KDF_CTX *context = kdf ? EVP_KDF_CTX_new(kdf) : NULL;
  bool derived = context && EVP_KDF_derive(context, output, count, parameters) == 1;
  EVP_KDF_CTX_free(context);
  EVP_KDF_free(kdf);
  return settle(derived);
}

bool enclave_x963(EnclaveHash hash, EnclaveBytes secret, EnclaveBytes info, void *output, size_t count) {
  return derive(OSSL_KDF_NAME_X963KDF, hash, secret, (EnclaveBytes){0}, info, output, count);
}

bool enclave_hkdf(EnclaveHash hash, EnclaveBytes secret, EnclaveBytes salt, EnclaveBytes info, void *output,
                  size_t count) {
  return derive(OSSL_KDF_NAME_HKDF, hash, secret, salt, info, output, count);
}

bool enclave_counter_kdf(EnclaveHash hash, EnclaveBytes key, EnclaveBytes label, EnclaveBytes context, void *output,
                         size_t count) {
  return derive(OSSL_KDF_NAME_KBKDF, hash, key, label, context, output, count);
}

bool enclave_one_step_kdf(EnclaveHash hash, EnclaveBytes secret, EnclaveBytes info, void *output, size_t count) {
  return derive(OSSL_KDF_NAME_SSKDF, hash, secret, (EnclaveBytes){0}, info, output, count);
}

static bool bare_aes(const EVP_CIPHER *mode, bool encrypting, EnclaveBytes key, EnclaveBytes input, void *output) {
  if (key.count != (size_t)EVP_CIPHER_get_key_length(mode) || input.count > INT_MAX) return false;
  const unsigned char iv[IV_LENGTH] = {0};
  int written = 0;
  EVP_CIPHER_CTX *context = EVP_CIPHER_CTX_new();
  bool done = context && EVP_CipherInit_ex(context, mode, NULL, key.start, iv, encrypting) == 1 &&
              EVP_CIPHER_CTX_set_padding(context, 0) == 1 &&
              EVP_CipherUpdate(context, output, &written, start_of(input), (int)input.count) == 1;
  EVP_CIPHER_CTX_free(context);
  return settle(done && (size_t)written == input.count);
}

bool enclave_cfb_encrypt(EnclaveBytes key, EnclaveBytes plaintext, void *ciphertext) {
  const EVP_CIPHER *mode = key.count == KEY_LENGTH ? EVP_aes_128_cfb128() : EVP_aes_256_cfb128();
  return bare_aes(mode, true, key, plaintext, ciphertext);
}

bool enclave_block_decrypt(EnclaveBytes key, EnclaveBytes block, void *plaintext) {
  return block.count == IV_LENGTH && bare_aes(EVP_aes_128_ecb(), false, key, block, plaintext);
}

long enclave_cbc(bool encrypting, EnclaveBytes key, EnclaveBytes iv, EnclaveBytes input, void *output) {
  if (key.count != KEY_LENGTH || iv.count != IV_LENGTH || input.count > INT_MAX - IV_LENGTH) return -1;
  int written = 0, last = 0;
  EVP_CIPHER_CTX *context = EVP_CIPHER_CTX_new();
  bool done = context && EVP_CipherInit_ex(context, EVP_aes_128_cbc(), NULL, key.start, iv.start, encrypting) == 1 &&
              EVP_CipherUpdate(context, output, &written, start_of(input), (int)input.count) == 1 &&
              EVP_CipherFinal_ex(context, (unsigned char *)output + written, &last) == 1;
  EVP_CIPHER_CTX_free(context);
  return settle(done) ? written + last : -1;
}

EnclaveScrypt enclave_scrypt(EnclaveBytes password, EnclaveBytes salt, uint64_t cost, void *output, size_t count) {
  errno = 0;
  bool derived = EVP_PBE_scrypt((const char *)start_of(password), password.count, start_of(salt), salt.count, cost, 8,
                                1, SIZE_MAX, output, count) == 1;
  bool lacks_memory = !derived && (errno == ENOMEM || ERR_GET_REASON(ERR_peek_error()) == ERR_R_MALLOC_FAILURE);
  return settle(derived) ? EnclaveScryptDone : lacks_memory ? EnclaveScryptNoMemory : EnclaveScryptFailed;
}

static EVP_CIPHER_CTX *gcm(bool encrypting, EnclaveBytes key_and_iv) {
  if (key_and_iv.count != KEY_LENGTH + IV_LENGTH) return NULL;
  const unsigned char *key = key_and_iv.start;
  EVP_CIPHER_CTX *context = EVP_CIPHER_CTX_new();
  if (context && EVP_CipherInit_ex(context, EVP_aes_128_gcm(), NULL, NULL, NULL, encrypting) == 1 &&
      EVP_CIPHER_CTX_ctrl(context, EVP_CTRL_AEAD_SET_IVLEN, IV_LENGTH, NULL) == 1 &&
      EVP_CipherInit_ex(context, NULL, NULL, key, key + KEY_LENGTH, encrypting) == 1)
    return context;
  EVP_CIPHER_CTX_free(context);
  return NULL;
}

bool enclave_gcm_seal(EnclaveBytes key_and_iv, EnclaveBytes plaintext, void *sealed) {
  EVP_CIPHER_CTX *context = gcm(true, key_and_iv);
  bool done = enclave_aead_seal(context, plaintext, sealed);
  EVP_CIPHER_CTX_free(context);
  return done;
}

EnclaveOpen enclave_gcm_open(EnclaveBytes key_and_iv, EnclaveBytes sealed, void *plaintext) {
  EVP_CIPHER_CTX *context = gcm(false, key_and_iv);
  EnclaveOpen result = enclave_aead_open(context, sealed, plaintext);
  EVP_CIPHER_CTX_free(context);
  return result;
}
