#include "support.h"

#include <openssl/sha.h>
#include <stdlib.h>

struct EnclaveHasher {
  EnclaveHash hash;
  union {
    SHA_CTX sha1;
    SHA256_CTX sha256;
    SHA512_CTX sha512;
  };
};

static bool start(EnclaveHasher *hasher) {
  switch (hasher->hash) {
    case EnclaveHashSHA1: return SHA1_Init(&hasher->sha1);
    case EnclaveHashSHA224: return SHA224_Init(&hasher->sha256);
    case EnclaveHashSHA256: return SHA256_Init(&hasher->sha256);
    case EnclaveHashSHA384: return SHA384_Init(&hasher->sha512);
    case EnclaveHashSHA512: return SHA512_Init(&hasher->sha512);
  }
  return false;
}

EnclaveHasher *enclave_hasher_new(EnclaveHash hash) {
  EnclaveHasher *hasher = malloc(sizeof *hasher);
  if (!hasher) return NULL;
  hasher->hash = hash;
  if (start(hasher)) return hasher;
  free(hasher);
  return NULL;
}

bool enclave_hasher_update(EnclaveHasher *hasher, EnclaveBytes input) {
  switch (hasher->hash) {
    case EnclaveHashSHA1: return SHA1_Update(&hasher->sha1, input.start, input.count);
    case EnclaveHashSHA224: return SHA224_Update(&hasher->sha256, input.start, input.count);
    case EnclaveHashSHA256: return SHA256_Update(&hasher->sha256, input.start, input.count);
    case EnclaveHashSHA384: return SHA384_Update(&hasher->sha512, input.start, input.count);
    case EnclaveHashSHA512: return SHA512_Update(&hasher->sha512, input.start, input.count);
  }
  return false;
}

bool enclave_hasher_finish(EnclaveHasher *hasher, uint8_t *digest) {
  switch (hasher->hash) {
    case EnclaveHashSHA1: return SHA1_Final(digest, &hasher->sha1) && start(hasher);
    case EnclaveHashSHA224: return SHA224_Final(digest, &hasher->sha256) && start(hasher);
    case EnclaveHashSHA256: return SHA256_Final(digest, &hasher->sha256) && start(hasher);
    case EnclaveHashSHA384: return SHA384_Final(digest, &hasher->sha512) && start(hasher);
    case EnclaveHashSHA512: return SHA512_Final(digest, &hasher->sha512) && start(hasher);
  }
  return false;
}

void enclave_hasher_free(EnclaveHasher *hasher) {
  OPENSSL_cleanse(hasher, sizeof *hasher);
  free(hasher);
}

// These three calls allocate nothing and cannot fail.
void enclave_sha256(EnclaveBytes input, uint8_t *digest) {
  SHA256_CTX context;
  SHA256_Init(&context);
  SHA256_Update(&context, input.start, input.count);
  SHA256_Final(digest, &context);
  OPENSSL_cleanse(&context, sizeof context);
}
