#pragma once

// OpenSSL 3 deprecates its direct SHA and EC_KEY calls in favour of EVP, whose first use builds the provider tables.
// That would be a large part of a cold signature, so the direct calls stay, and stay inside this target.
#define OPENSSL_SUPPRESS_DEPRECATED

#include <limits.h>
#include <openssl/ec.h>
#include <openssl/err.h>
#include <string.h>

#include "CEnclaveCrypto.h"

// Passes a result through. Only a failure touches the error queue, because its first use loads every error string.
static inline bool settle(bool succeeded) {
  if (!succeeded) ERR_clear_error();
  return succeeded;
}

// libcrypto often takes a null pointer to mean "no change" rather than "empty".
static inline const unsigned char *start_of(EnclaveBytes bytes) {
  return bytes.start ? bytes.start : (const void *)"";
}

// The name by which libcrypto fetches it.
const char *enclave_hash_name(EnclaveHash hash);

// Shared and never freed. Null if memory ran out.
const EC_GROUP *enclave_p256_group(void);

// One message through a context that has its key, nonce and direction. A null context is a failure.
bool enclave_aead_seal(EVP_CIPHER_CTX *context, EnclaveBytes plaintext, void *sealed);
EnclaveOpen enclave_aead_open(EVP_CIPHER_CTX *context, EnclaveBytes sealed, void *plaintext);

// Null if libcrypto takes no such key.
EVP_PKEY *enclave_rsa_public_key(EnclaveBytes modulus, uint32_t exponent);

// `hash` is null for EdDSA. A null key verifies nothing.
bool enclave_verify_with(EVP_PKEY *signer, const char *hash, EnclaveBytes message, EnclaveBytes signature);
