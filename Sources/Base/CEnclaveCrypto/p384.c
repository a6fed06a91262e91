#include "support.h"

#include <openssl/obj_mac.h>

enum { WIDTH = 48, POINT_LENGTH = 1 + 2 * WIDTH };

bool enclave_p384_agree_once(EnclaveBytes encoded, uint8_t *ephemeral_point, void *secret) {
  EC_KEY *key = EC_KEY_new_by_curve_name(NID_secp384r1);
  const EC_GROUP *group = key ? EC_KEY_get0_group(key) : NULL;
  EC_POINT *point = group ? EC_POINT_new(group) : NULL;
  // Decoding a point checks that it is on the curve.
  bool done = point && EC_POINT_oct2point(group, point, start_of(encoded), encoded.count, NULL) == 1 &&
              EC_KEY_generate_key(key) == 1 &&
              EC_POINT_point2oct(group, EC_KEY_get0_public_key(key), POINT_CONVERSION_UNCOMPRESSED, ephemeral_point,
                                 POINT_LENGTH, NULL) == POINT_LENGTH &&
              ECDH_compute_key(secret, WIDTH, point, key, NULL) == WIDTH;
  EC_POINT_free(point);
  EC_KEY_free(key);
  return settle(done);
}
