#include "support.h"

#include <openssl/evp.h>

enum { CHACHA_KEY_LENGTH = 32, TAG_LENGTH = 16 };

static bool transform(EVP_CIPHER_CTX *context, EnclaveBytes input, unsigned char *output) {
  if (!context || input.count > INT_MAX) return false;
  int written = 0;
  return (input.count == 0 || EVP_CipherUpdate(context, output, &written, input.start, (int)input.count) == 1) &&
         (size_t)written == input.count;
}

bool enclave_aead_seal(EVP_CIPHER_CTX *context, EnclaveBytes plaintext, void *sealed) {
  unsigned char *tag = (unsigned char *)sealed + plaintext.count;
  int written;
  return settle(transform(context, plaintext, sealed) && EVP_CipherFinal_ex(context, tag, &written) == 1 &&
                EVP_CIPHER_CTX_ctrl(context, EVP_CTRL_AEAD_GET_TAG, TAG_LENGTH, tag) == 1);
}

EnclaveOpen enclave_aead_open(EVP_CIPHER_CTX *context, EnclaveBytes sealed, void *plaintext) {
  if (sealed.count < TAG_LENGTH) return EnclaveOpenForged;
  EnclaveBytes ciphertext = {sealed.start, sealed.count - TAG_LENGTH};
  unsigned char tag[TAG_LENGTH];
  memcpy(tag, start_of(sealed) + ciphertext.count, TAG_LENGTH);

  EnclaveOpen result = EnclaveOpenFailed;
  int written;
  if (transform(context, ciphertext, plaintext) &&
      EVP_CIPHER_CTX_ctrl(context, EVP_CTRL_AEAD_SET_TAG, TAG_LENGTH, tag) == 1)
    result = EVP_CipherFinal_ex(context, tag, &written) == 1 ? EnclaveOpenAuthentic : EnclaveOpenForged;
  if (!settle(result == EnclaveOpenAuthentic) && ciphertext.count) OPENSSL_cleanse(plaintext, ciphertext.count);
  return result;
}

static EVP_CIPHER_CTX *gcm256(bool encrypting, EnclaveBytes key, EnclaveBytes associated) {
  static const unsigned char zero_nonce[12];
  EVP_CIPHER_CTX *context = key.count == 32 && associated.count <= INT_MAX ? EVP_CIPHER_CTX_new() : NULL;
  int taken;
  if (context && EVP_CipherInit_ex(context, EVP_aes_256_gcm(), NULL, key.start, zero_nonce, encrypting) == 1 &&
      EVP_CipherUpdate(context, NULL, &taken, start_of(associated), (int)associated.count) == 1)
    return context;
  EVP_CIPHER_CTX_free(context);
  return NULL;
}

bool enclave_gcm256_seal(EnclaveBytes key, EnclaveBytes associated, EnclaveBytes plaintext, void *sealed) {
  EVP_CIPHER_CTX *context = gcm256(true, key, associated);
  bool done = enclave_aead_seal(context, plaintext, sealed);
  EVP_CIPHER_CTX_free(context);
  return done;
}

EnclaveOpen enclave_gcm256_open(EnclaveBytes key, EnclaveBytes associated, EnclaveBytes sealed, void *plaintext) {
  EVP_CIPHER_CTX *context = gcm256(false, key, associated);
  EnclaveOpen result = enclave_aead_open(context, sealed, plaintext);
  EVP_CIPHER_CTX_free(context);
  return result;
}

EnclaveChaCha *enclave_chacha_new(EnclaveBytes key) {
  EVP_CIPHER_CTX *context = key.count == CHACHA_KEY_LENGTH ? EVP_CIPHER_CTX_new() : NULL;
  if (settle(context && EVP_CipherInit_ex(context, EVP_chacha20_poly1305(), NULL, key.start, NULL, true) == 1))
    return context;
  EVP_CIPHER_CTX_free(context);
  return NULL;
}

static EVP_CIPHER_CTX *restart(EnclaveChaCha *cipher, const uint8_t *nonce, bool encrypting) {
  return EVP_CipherInit_ex(cipher, NULL, NULL, NULL, nonce, encrypting) == 1 ? cipher : NULL;
}

bool enclave_chacha_seal(EnclaveChaCha *cipher, const uint8_t *nonce, EnclaveBytes plaintext, void *sealed) {
  return enclave_aead_seal(restart(cipher, nonce, true), plaintext, sealed);
}

EnclaveOpen enclave_chacha_open(EnclaveChaCha *cipher, const uint8_t *nonce, EnclaveBytes sealed, void *plaintext) {
  return enclave_aead_open(restart(cipher, nonce, false), sealed, plaintext);
}

void enclave_chacha_free(EnclaveChaCha *cipher) { EVP_CIPHER_CTX_free(cipher); }
