#include "support.h"

#include <openssl/bn.h>
#include <openssl/obj_mac.h>
#include <pthread.h>

enum { WIDTH = 32, POINT_LENGTH = 1 + 2 * WIDTH };

static EC_GROUP *group;

static void make_group(void) { group = EC_GROUP_new_by_curve_name(NID_X9_62_prime256v1); }

const EC_GROUP *enclave_p256_group(void) {
  static pthread_once_t once = PTHREAD_ONCE_INIT;
  pthread_once(&once, make_group);
  return group;
}

static bool write_number(const BIGNUM *number, void *output) { return BN_bn2binpad(number, output, WIDTH) == WIDTH; }

static bool write_point(const EC_POINT *point, uint8_t *output) {
  return EC_POINT_point2oct(group, point, POINT_CONVERSION_UNCOMPRESSED, output, POINT_LENGTH, NULL) == POINT_LENGTH;
}

static EC_POINT *new_point(void) { return enclave_p256_group() ? EC_POINT_new(group) : NULL; }

// Every coordinate must be less than the field's prime, or one point would have two encodings.
static bool is_canonical(EnclaveBytes encoded) {
  uint8_t prime[WIDTH];
  if (!write_number(EC_GROUP_get0_field(group), prime)) return false;
  for (size_t offset = 1; offset + WIDTH <= encoded.count; offset += WIDTH)
    if (memcmp(start_of(encoded) + offset, prime, WIDTH) >= 0) return false;
  return true;
}

EnclavePoint enclave_p256_read_point(EnclaveBytes encoded, uint8_t *output) {
  EC_POINT *point = new_point();
  EnclavePoint result;
  if (!point)
    result = EnclavePointFailed;
  else if (!is_canonical(encoded))
    result = EnclavePointNotCanonical;
  else if (EC_POINT_oct2point(group, point, start_of(encoded), encoded.count, NULL) != 1 ||
           EC_POINT_is_on_curve(group, point, NULL) != 1)
    result = EnclavePointOffCurve;
  else
    result = write_point(point, output) ? EnclavePointValid : EnclavePointFailed;
  EC_POINT_free(point);
  settle(result == EnclavePointValid);
  return result;
}

static EC_KEY *new_key(void) {
  EC_KEY *key = enclave_p256_group() ? EC_KEY_new() : NULL;
  if (key && EC_KEY_set_group(key, group) == 1) return key;
  EC_KEY_free(key);
  return NULL;
}

// Null unless the scalar is from 1 to the group's order less 1.
static EC_KEY *new_private_key(const void *scalar) {
  EC_KEY *key = new_key();
  if (key && EC_KEY_oct2priv(key, scalar, WIDTH) == 1) {
    const BIGNUM *number = EC_KEY_get0_private_key(key);
    if (!BN_is_zero(number) && BN_cmp(number, EC_GROUP_get0_order(group)) < 0) return key;
  }
  EC_KEY_free(key);
  return NULL;
}

bool enclave_p256_generate(void *scalar) {
  EC_KEY *key = new_key();
  bool done = key && EC_KEY_generate_key(key) == 1 && write_number(EC_KEY_get0_private_key(key), scalar);
  EC_KEY_free(key);
  return settle(done);
}

bool enclave_p256_public_point(const void *scalar, uint8_t *output) {
  EC_KEY *key = new_private_key(scalar);
  EC_POINT *point = new_point();
  bool done = key && point && EC_POINT_mul(group, point, EC_KEY_get0_private_key(key), NULL, NULL, NULL) == 1 &&
              write_point(point, output);
  EC_POINT_free(point);
  EC_KEY_free(key);
  return settle(done);
}

bool enclave_p256_agree(const void *scalar, const uint8_t *encoded, void *secret) {
  EC_KEY *key = new_private_key(scalar);
  EC_POINT *point = new_point();
  bool done = key && point && EC_POINT_oct2point(group, point, encoded, POINT_LENGTH, NULL) == 1 &&
              ECDH_compute_key(secret, WIDTH, point, key, NULL) == WIDTH;
  EC_POINT_free(point);
  EC_KEY_free(key);
  return settle(done);
}

static ECDSA_SIG *new_signature(const uint8_t *raw) {
  ECDSA_SIG *signature = ECDSA_SIG_new();
  BIGNUM *r = BN_bin2bn(raw, WIDTH, NULL), *s = BN_bin2bn(raw + WIDTH, WIDTH, NULL);
  if (signature && r && s && ECDSA_SIG_set0(signature, r, s) == 1) return signature;
  BN_free(r);
  BN_free(s);
  ECDSA_SIG_free(signature);
  return NULL;
}

static bool write_signature(const ECDSA_SIG *signature, uint8_t *raw) {
  return write_number(ECDSA_SIG_get0_r(signature), raw) && write_number(ECDSA_SIG_get0_s(signature), raw + WIDTH);
}

// ECDSA uses only the leftmost bits of a digest that is wider than the group.
static int used_length(EnclaveBytes digest) { return digest.count < WIDTH ? (int)digest.count : WIDTH; }

bool enclave_p256_sign(const void *scalar, EnclaveBytes digest, uint8_t *raw) {
  EC_KEY *key = new_private_key(scalar);
  ECDSA_SIG *signature = key ? ECDSA_do_sign(start_of(digest), used_length(digest), key) : NULL;
  bool done = signature && write_signature(signature, raw);
  ECDSA_SIG_free(signature);
  EC_KEY_free(key);
  return settle(done);
}

bool enclave_p256_verify(const uint8_t *point, EnclaveBytes digest, const uint8_t *raw) {
  EC_KEY *key = new_key();
  ECDSA_SIG *signature = new_signature(raw);
  bool valid = key && signature && EC_KEY_oct2key(key, point, POINT_LENGTH, NULL) == 1 &&
               ECDSA_do_verify(start_of(digest), used_length(digest), signature, key) == 1;
  ECDSA_SIG_free(signature);
  EC_KEY_free(key);
  return settle(valid);
}

bool enclave_p256_lower_s(uint8_t *raw) {
  BIGNUM *s = BN_bin2bn(raw + WIDTH, WIDTH, NULL), *mirror = BN_new();
  bool done = s && mirror && enclave_p256_group() && BN_sub(mirror, EC_GROUP_get0_order(group), s) == 1;
  if (done && !BN_is_negative(mirror) && BN_cmp(mirror, s) < 0) done = write_number(mirror, raw + WIDTH);
  BN_free(s);
  BN_free(mirror);
  return settle(done);
}

EnclaveSignature enclave_signature_from_der(EnclaveBytes der, uint8_t *raw) {
  const unsigned char *next = start_of(der);
  ECDSA_SIG *signature = der.count <= INT_MAX ? d2i_ECDSA_SIG(NULL, &next, (long)der.count) : NULL;
  unsigned char *again = NULL;
  EnclaveSignature result = EnclaveSignatureNotDER;
  // Encoding it again shows up trailing bytes and every looser spelling, which OpenSSL's verifier refuses too.
  if (signature && i2d_ECDSA_SIG(signature, &again) == (int)der.count && memcmp(again, der.start, der.count) == 0)
    result = write_signature(signature, raw) ? EnclaveSignatureValid : EnclaveSignatureTooWide;
  OPENSSL_free(again);
  ECDSA_SIG_free(signature);
  settle(result == EnclaveSignatureValid);
  return result;
}

size_t enclave_signature_to_der(const uint8_t *raw, uint8_t *der) {
  ECDSA_SIG *signature = new_signature(raw);
  int count = signature ? i2d_ECDSA_SIG(signature, &der) : 0;
  ECDSA_SIG_free(signature);
  return settle(count > 0) ? (size_t)count : 0;
}
