// libcrypto as Swift needs it: flat buffers in and out, and nothing left in its error queue.
#pragma once

#include <openssl/crypto.h>
#include <openssl/rand.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define ENCLAVE_ENUM enum __attribute__((enum_extensibility(closed)))

// Borrowed bytes. `start` may be null when `count` is zero.
typedef struct {
  const void *start;
  size_t count;
} EnclaveBytes;

// digest.c

typedef ENCLAVE_ENUM {
  EnclaveHashSHA1,
  EnclaveHashSHA224,
  EnclaveHashSHA256,
  EnclaveHashSHA384,
  EnclaveHashSHA512
} EnclaveHash;

typedef struct EnclaveHasher EnclaveHasher;

EnclaveHasher *enclave_hasher_new(EnclaveHash hash);
bool enclave_hasher_update(EnclaveHasher *hasher, EnclaveBytes input);
// Leaves the hasher ready for another message.
bool enclave_hasher_finish(EnclaveHasher *hasher, uint8_t *digest);
void enclave_hasher_free(EnclaveHasher *hasher);
void enclave_sha256(EnclaveBytes input, uint8_t *digest);

// symmetric.c

bool enclave_random(void *output, size_t count);
bool enclave_hmac(EnclaveHash hash, EnclaveBytes key, EnclaveBytes message, void *output, size_t count);
bool enclave_x963(EnclaveHash hash, EnclaveBytes secret, EnclaveBytes info, void *output, size_t count);
bool enclave_hkdf(EnclaveHash hash, EnclaveBytes secret, EnclaveBytes salt, EnclaveBytes info, void *output,
                  size_t count);

// The two KDFs of a TPM: SP 800-108 in counter mode, and the one-step KDF of SP 800-56C.
bool enclave_counter_kdf(EnclaveHash hash, EnclaveBytes key, EnclaveBytes label, EnclaveBytes context, void *output,
                         size_t count);
bool enclave_one_step_kdf(EnclaveHash hash, EnclaveBytes secret, EnclaveBytes info, void *output, size_t count);

// AES with no authentication, for formats that bring their own: CFB with a zero IV and a key of 16 or 32 bytes, and
// one block of ECB with a key of 16.
bool enclave_cfb_encrypt(EnclaveBytes key, EnclaveBytes plaintext, void *ciphertext);
bool enclave_block_decrypt(EnclaveBytes key, EnclaveBytes block, void *plaintext);
// AES-128-CBC with PKCS#7 padding. The output needs a block more than the input. Gives its length, or -1.
long enclave_cbc(bool encrypting, EnclaveBytes key, EnclaveBytes iv, EnclaveBytes input, void *output);

typedef ENCLAVE_ENUM { EnclaveOpenAuthentic, EnclaveOpenForged, EnclaveOpenFailed } EnclaveOpen;

// AES-128-GCM. `key_and_iv` is 16 bytes of each, and the sealed form is the ciphertext, then a 16-byte tag.
bool enclave_gcm_seal(EnclaveBytes key_and_iv, EnclaveBytes plaintext, void *sealed);
// Wipes `plaintext` unless it is authentic.
EnclaveOpen enclave_gcm_open(EnclaveBytes key_and_iv, EnclaveBytes sealed, void *plaintext);

typedef ENCLAVE_ENUM { EnclaveScryptDone, EnclaveScryptNoMemory, EnclaveScryptFailed } EnclaveScrypt;

// With r = 8 and p = 1, so it takes `cost` KiB of memory.
EnclaveScrypt enclave_scrypt(EnclaveBytes password, EnclaveBytes salt, uint64_t cost, void *output, size_t count);

// aead.c. ChaCha20-Poly1305 with a 32-byte key and a 12-byte nonce. The sealed form is as for AES-GCM.

typedef struct evp_cipher_ctx_st EnclaveChaCha;

EnclaveChaCha *enclave_chacha_new(EnclaveBytes key);
bool enclave_chacha_seal(EnclaveChaCha *cipher, const uint8_t *nonce, EnclaveBytes plaintext, void *sealed);
// Wipes `plaintext` unless it is authentic.
EnclaveOpen enclave_chacha_open(EnclaveChaCha *cipher, const uint8_t *nonce, EnclaveBytes sealed, void *plaintext);
void enclave_chacha_free(EnclaveChaCha *cipher);

// AES-256-GCM with a zero nonce, so a key must seal one message only.
bool enclave_gcm256_seal(EnclaveBytes key, EnclaveBytes associated, EnclaveBytes plaintext, void *sealed);
EnclaveOpen enclave_gcm256_open(EnclaveBytes key, EnclaveBytes associated, EnclaveBytes sealed, void *plaintext);

// oakley.c. Public numbers and shared secrets are written in 128 bytes.

typedef struct EnclaveOakley EnclaveOakley;
EnclaveOakley *enclave_oakley_new(uint8_t *public_number);
bool enclave_oakley_agree(EnclaveOakley *key, EnclaveBytes peer, void *secret);
void enclave_oakley_free(EnclaveOakley *key);

// x25519.c. Scalars, points and shared secrets are all 32 bytes.

typedef ENCLAVE_ENUM { EnclaveAgreementDone, EnclaveAgreementLowOrder, EnclaveAgreementFailed } EnclaveAgreement;

typedef struct evp_pkey_st EnclaveX25519;

// Also writes the key's public point.
EnclaveX25519 *enclave_x25519_new(EnclaveBytes scalar, uint8_t *point);
EnclaveAgreement enclave_x25519_agree(EnclaveX25519 *key, EnclaveBytes point, void *secret);
void enclave_x25519_free(EnclaveX25519 *key);

// p256.c. A point is 65 bytes (04, x, y), a scalar or shared secret 32, and a signature 64 (r, s).

typedef ENCLAVE_ENUM {
  EnclavePointValid,
  EnclavePointNotCanonical,
  EnclavePointOffCurve,
  EnclavePointFailed
} EnclavePoint;

// Takes the 33-byte compressed form too.
EnclavePoint enclave_p256_read_point(EnclaveBytes encoded, uint8_t *point);
bool enclave_p256_generate(void *scalar);
bool enclave_p256_public_point(const void *scalar, uint8_t *point);
bool enclave_p256_agree(const void *scalar, const uint8_t *point, void *secret);
bool enclave_p256_sign(const void *scalar, EnclaveBytes digest, uint8_t *signature);
bool enclave_p256_verify(const uint8_t *point, EnclaveBytes digest, const uint8_t *signature);
bool enclave_p256_lower_s(uint8_t *signature);

typedef ENCLAVE_ENUM { EnclaveSignatureValid, EnclaveSignatureTooWide, EnclaveSignatureNotDER } EnclaveSignature;

EnclaveSignature enclave_signature_from_der(EnclaveBytes der, uint8_t *signature);
// Writes at most 72 bytes and returns their count, or 0.
size_t enclave_signature_to_der(const uint8_t *signature, uint8_t *der);

// p384.c. A point is 97 bytes (04, x, y), and a shared secret 48.

// Agrees with `point` under a new key, of which only the point is kept.
bool enclave_p384_agree_once(EnclaveBytes point, uint8_t *ephemeral_point, void *secret);

// public_key_der.c

typedef ENCLAVE_ENUM {
  EnclaveKeyP256,
  EnclaveKeyOtherCurve,
  EnclaveKeyOtherAlgorithm,
  EnclaveKeyPrivate,
  EnclaveKeyTPM,
  EnclaveKeySeveral,
  EnclaveKeyUnknown
} EnclaveKeyKind;

typedef struct {
  EnclaveKeyKind kind;
  // The other curve or algorithm, in static storage; null if it has no name.
  const char *name;
  size_t point_count;
} EnclaveKeyReading;

// Says what `der` holds. For a P-256 key, or a certificate of one, it copies the unchecked point to `point`, which
// has room for `der.count` bytes.
EnclaveKeyReading enclave_read_key_der(EnclaveBytes der, bool allow_certificate, uint8_t *point);

// text.c. These loops are in C because unoptimised Swift would take minutes over a large message.

typedef ENCLAVE_ENUM { EnclaveDecodeDone, EnclaveDecodeInvalid, EnclaveDecodeOverflow } EnclaveDecode;

void enclave_hex_encode(EnclaveBytes input, uint8_t *text);
// `text` needs one byte more than the padded length. The URL form is not padded.
size_t enclave_base64_encode(EnclaveBytes input, bool url, uint8_t *text);
// Skips white space, colons and a leading 0x.
EnclaveDecode enclave_hex_decode(EnclaveBytes text, uint8_t *output, size_t capacity, size_t *count);
// Skips white space, and takes either alphabet, padded or not. If `strict`, it takes the standard alphabet's digits
// and nothing else.
EnclaveDecode enclave_base64_decode(EnclaveBytes text, bool strict, uint8_t *output, size_t capacity, size_t *count);
// Padded base64 in lines of 64 characters, each with its LF. `text` needs 65 bytes for each line.
size_t enclave_base64_encode_lines(EnclaveBytes input, uint8_t *text);
// Decodes lines of 64 digits and an LF or CRLF, up to the first that is anything else or does not fit. Returns the
// count of bytes written.
size_t enclave_base64_decode_lines(EnclaveBytes text, uint8_t *output, size_t capacity, size_t *consumed);
// Copies all but white space, and returns the count of bytes written.
size_t enclave_remove_space(EnclaveBytes text, uint8_t *output);
// The offset of the first `needle` at or after `from`, or -1.
ptrdiff_t enclave_find(EnclaveBytes text, size_t from, const char *needle);

// rsa.c

// RSA-OAEP. `ciphertext` has as many bytes as `modulus`.
bool enclave_rsa_encrypt(EnclaveHash hash, EnclaveBytes modulus, uint32_t exponent, EnclaveBytes label,
                         EnclaveBytes plaintext, void *ciphertext);

// Reads a SubjectPublicKeyInfo or PKCS#1's RSAPublicKey. `modulus` has room for `der.count` bytes. Returns its length, or 0.
size_t enclave_rsa_read(EnclaveBytes der, uint8_t *modulus, uint32_t *exponent);
// The SHA-256 of its RSAPublicKey.
bool enclave_rsa_fingerprint(EnclaveBytes modulus, uint32_t exponent, uint8_t *digest);

// private_key.c

typedef ENCLAVE_ENUM { EnclavePrivateP256, EnclavePrivateOther, EnclavePrivateEncrypted, EnclavePrivateUnknown } EnclavePrivate;
// Reads PKCS#8 or SEC 1, in PEM or DER. For a P-256 key it writes the 32 bytes of the scalar.
EnclavePrivate enclave_read_private_key(EnclaveBytes file, void *scalar);

// verify.c

// `algorithm` is libcrypto's name for it. `key` is a modulus, an X9.63 point on `curve`, or an EdDSA key. `hash` is
// null for EdDSA. RSA is PKCS#1 v1.5, and an ECDSA signature is DER.
bool enclave_verify(const char *algorithm, const char *curve, EnclaveBytes key, uint32_t exponent, const char *hash,
                    EnclaveBytes message, EnclaveBytes signature);
// Returns the count of bytes written, or 0.
size_t enclave_ecdsa_to_der(EnclaveBytes r, EnclaveBytes s, uint8_t *der, size_t capacity);
