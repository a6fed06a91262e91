// Makers have shipped two faults that libcrypto refuses, in chips that cannot be given another certificate: a serial
// number with needless zeros, and an RSA key that is labelled as OAEP. libcrypto gets a mended copy of such a
// certificate, and its signature is checked over the bytes as they were issued.

#include "pki.h"

#include <openssl/rsa.h>
#include <openssl/x509v3.h>

enum { SEQUENCE = V_ASN1_CONSTRUCTED | V_ASN1_SEQUENCE, VERSION = V_ASN1_CONTEXT_SPECIFIC | V_ASN1_CONSTRUCTED };
// libcrypto reserves this index of an object's extra data for the application.
enum { APPLICATION_DATA = 0 };

static EnclaveBytes after(EnclaveBytes bytes, size_t count) {
  return (EnclaveBytes){start_of(bytes) + count, bytes.count - count};
}

// Takes an element of that identifier and of a definite length off the front of `rest`.
static bool take_element(EnclaveBytes *rest, unsigned char identifier, EnclaveBytes *content) {
  const unsigned char *next = start_of(*rest);
  if (rest->count == 0 || rest->count > INT_MAX || *next != identifier) return false;
  long length = 0;
  int tag = 0, class = 0;
  if (ASN1_get_object(&next, &length, &tag, &class, (long)rest->count) & ~V_ASN1_CONSTRUCTED) return false;
  *content = (EnclaveBytes){next, (size_t)length};
  *rest = after(*rest, (size_t)(next - start_of(*rest)) + content->count);
  return true;
}

static unsigned char *put(unsigned char *output, EnclaveBytes bytes) {
  memcpy(output, start_of(bytes), bytes.count);
  return output + bytes.count;
}

// Takes a certificate whose serial number is padded off the front of `rest`, and parses it without the padding.
static X509 *take_with_padded_serial(EnclaveBytes *rest) {
  EnclaveBytes following = *rest, signature, fields, ignored, serial;
  if (!take_element(&following, SEQUENCE, &signature) || !take_element(&signature, SEQUENCE, &fields)) return NULL;
  EnclaveBytes version = fields;
  take_element(&fields, VERSION, &ignored);
  version.count -= fields.count;
  if (!take_element(&fields, V_ASN1_INTEGER, &serial)) return NULL;
  size_t padded_count = serial.count;
  for (const unsigned char *digit = start_of(serial); serial.count > 1; digit++) {
    if (digit[0] != (digit[1] & 0x80 ? 0xFF : 0x00)) break;
    serial = after(serial, 1);
  }
  if (serial.count == padded_count) return NULL;

  int signed_count = (int)(version.count + fields.count) + ASN1_object_size(0, (int)serial.count, V_ASN1_INTEGER);
  int content_count = ASN1_object_size(1, signed_count, V_ASN1_SEQUENCE) + (int)signature.count;
  int count = ASN1_object_size(1, content_count, V_ASN1_SEQUENCE);
  unsigned char *mended = OPENSSL_malloc((size_t)count), *next = mended;
  if (!mended) return NULL;
  ASN1_put_object(&next, 1, content_count, V_ASN1_SEQUENCE, V_ASN1_UNIVERSAL);
  ASN1_put_object(&next, 1, signed_count, V_ASN1_SEQUENCE, V_ASN1_UNIVERSAL);
  next = put(next, version);
  ASN1_put_object(&next, 0, (int)serial.count, V_ASN1_INTEGER, V_ASN1_UNIVERSAL);
  put(put(put(next, serial), fields), signature);
  const unsigned char *start = mended;
  X509 *certificate = d2i_X509(NULL, &start, count);
  OPENSSL_free(mended);
  if (certificate) *rest = following;
  return certificate;
}

static void relabel_oaep_key(X509 *certificate) {
  ASN1_OBJECT *algorithm = NULL;
  const unsigned char *encoded = NULL;
  int count = 0;
  X509_PUBKEY_get0_param(&algorithm, &encoded, &count, NULL, X509_get_X509_PUBKEY(certificate));
  if (OBJ_obj2nid(algorithm) != NID_rsaesOaep) return;
  EVP_PKEY *key = d2i_PublicKey(EVP_PKEY_RSA, NULL, &encoded, count);
  if (key) X509_set_pubkey(certificate, key);
  EVP_PKEY_free(key);
}

X509 *enclave_certificate_take(EnclaveBytes *rest) {
  const unsigned char *start = start_of(*rest), *end = start;
  X509 *certificate = rest->count > 0 && rest->count <= INT_MAX ? d2i_X509(NULL, &end, (long)rest->count) : NULL;
  if (certificate)
    *rest = after(*rest, (size_t)(end - start));
  else
    certificate = take_with_padded_serial(rest);
  if (certificate) relabel_oaep_key(certificate);
  return certificate;
}

static void read_key(EVP_PKEY *subject, uint8_t *key, EnclaveCertificateReading *reading) {
  int type = subject ? EVP_PKEY_get_base_id(subject) : EVP_PKEY_NONE;
  const RSA *rsa = type == EVP_PKEY_RSA ? EVP_PKEY_get0_RSA(subject) : NULL;
  if (rsa && (RSA_bits(rsa) == 2048 || RSA_bits(rsa) == 3072) && BN_num_bits(RSA_get0_e(rsa)) <= 32) {
    reading->kind = EnclaveCertifiedRSA;
    reading->key_length = (size_t)BN_bn2bin(RSA_get0_n(rsa), key);
    reading->exponent = (uint32_t)BN_get_word(RSA_get0_e(rsa));
    return;
  }
  const EC_KEY *ec = type == EVP_PKEY_EC ? EVP_PKEY_get0_EC_KEY(subject) : NULL;
  const EC_GROUP *group = ec ? EC_KEY_get0_group(ec) : NULL;
  const EC_POINT *point = ec ? EC_KEY_get0_public_key(ec) : NULL;
  int curve = group && point ? EC_GROUP_get_curve_name(group) : NID_undef;
  if (curve != NID_X9_62_prime256v1 && curve != NID_secp384r1) return;
  reading->kind = curve == NID_secp384r1 ? EnclaveCertifiedP384 : EnclaveCertifiedP256;
  reading->key_length =
      EC_POINT_point2oct(group, point, POINT_CONVERSION_UNCOMPRESSED, key, ENCLAVE_CERTIFIED_CAPACITY, NULL);
}

bool enclave_certificate_has_use(X509 *certificate, const char *use, bool otherwise) {
  EXTENDED_KEY_USAGE *uses = X509_get_ext_d2i(certificate, NID_ext_key_usage, NULL, NULL);
  bool has_use = uses ? false : otherwise;
  for (int index = 0; index < sk_ASN1_OBJECT_num(uses); index++) {
    char number[32] = "";
    OBJ_obj2txt(number, sizeof number, sk_ASN1_OBJECT_value(uses, index), 1);
    if (!strcmp(number, use)) has_use = true;
  }
  EXTENDED_KEY_USAGE_free(uses);
  return has_use;
}

// Makers leave these extensions out or put them in as they please, so only what is stated counts.
static bool has_other_purpose(X509 *certificate) {
  if (X509_get_extension_flags(certificate) & EXFLAG_CA) return true;
  if (!(X509_get_key_usage(certificate) & (KU_KEY_ENCIPHERMENT | KU_DATA_ENCIPHERMENT | KU_KEY_AGREEMENT))) return true;
  return !enclave_certificate_has_use(certificate, "2.23.133.8.1", true);
}

EnclaveCertificateReading enclave_certificate_read(EnclaveBytes der, uint8_t *key, char *issuer) {
  EnclaveCertificateReading reading = {.kind = EnclaveCertifiedOther};
  EnclaveBytes rest = der;
  X509 *certificate = enclave_certificate_take(&rest);
  if (certificate) {
    reading.length = der.count - rest.count;
    read_key(X509_get0_pubkey(certificate), key, &reading);
    reading.has_other_purpose = has_other_purpose(certificate);
    if (!X509_NAME_oneline(X509_get_issuer_name(certificate), issuer, ENCLAVE_NAME_CAPACITY)) issuer[0] = '\0';
  }
  X509_free(certificate);
  ERR_clear_error();
  return reading;
}

static int encode_part(X509 *certificate, EnclavePart part, uint8_t **output) {
  if (part == EnclavePartSerialNumber) return i2d_ASN1_INTEGER(X509_get0_serialNumber(certificate), output);
  bool is_subject = part == EnclavePartSubject;
  return i2d_X509_NAME(is_subject ? X509_get_subject_name(certificate) : X509_get_issuer_name(certificate), output);
}

size_t enclave_certificate_part(EnclaveBytes der, EnclavePart part, uint8_t *output) {
  EnclaveBytes rest = der;
  X509 *certificate = enclave_certificate_take(&rest);
  bool fits = certificate && (size_t)encode_part(certificate, part, NULL) <= der.count;
  int length = fits ? encode_part(certificate, part, &output) : 0;
  X509_free(certificate);
  ERR_clear_error();
  return length > 0 ? (size_t)length : 0;
}

size_t enclave_sequence_length(EnclaveBytes der) {
  EnclaveBytes rest = der, content;
  settle(take_element(&rest, SEQUENCE, &content));
  return der.count - rest.count;
}

static bool starts_with(EnclaveBytes bytes, const char *text) {
  return bytes.count >= strlen(text) && memcmp(bytes.start, text, strlen(text)) == 0;
}

size_t enclave_filler_length(EnclaveBytes input) {
  const unsigned char *bytes = start_of(input);
  for (size_t offset = 0; offset < input.count; offset++) {
    unsigned char byte = bytes[offset], next = offset + 1 < input.count ? bytes[offset + 1] : 0;
    // A certificate is too long for a length of one byte, and in UTF-8 the longer forms cannot follow a digit.
    bool is_der = byte == SEQUENCE && next >= 0x80 && next <= 0x84;
    bool is_control = byte != 0 && byte < ' ' && (byte < '\t' || byte > '\r');
    EnclaveBytes rest = after(input, offset);
    bool is_pem = byte == '-' && (starts_with(rest, "-----BEGIN ") || starts_with(rest, "-----END "));
    if (is_der || is_control || is_pem) return offset;
  }
  return input.count;
}

EnclaveRoots *enclave_roots_new(void) { return X509_STORE_new(); }

void enclave_roots_free(EnclaveRoots *roots) { X509_STORE_free(roots); }

bool enclave_roots_add(EnclaveRoots *roots, EnclaveBytes der) {
  X509 *certificate = enclave_certificate_take(&der);
  bool is_added = certificate && X509_STORE_add_cert(roots, certificate) == 1;
  X509_free(certificate);
  return settle(is_added);
}

typedef struct {
  EnclaveBytes chain;
  EnclaveChainVerdict verdict;
} Verification;

// As `enclave_certificate_take`, and the certificate remembers where it lies in the chain's bytes.
static X509 *take_link(EnclaveBytes *rest) {
  void *start = (void *)start_of(*rest);
  X509 *certificate = enclave_certificate_take(rest);
  if (certificate) X509_set_ex_data(certificate, APPLICATION_DATA, start);
  return certificate;
}

static bool is_signed_as_issued(X509 *certificate, X509 *issuer, EnclaveBytes chain) {
  const unsigned char *start = X509_get_ex_data(certificate, APPLICATION_DATA);
  EVP_PKEY *key = issuer ? X509_get0_pubkey(issuer) : NULL;
  if (!start || !key) return false;
  EnclaveBytes rest = after(chain, (size_t)(start - start_of(chain))), content;
  if (!take_element(&rest, SEQUENCE, &content)) return false;

  const ASN1_BIT_STRING *signature = NULL;
  const X509_ALGOR *algorithm = NULL;
  X509_get0_signature(&signature, &algorithm, certificate);
  // A SEQUENCE that is read as ANY keeps its bytes, and is written out again as it came.
  const unsigned char *next = start_of(content);
  ASN1_TYPE *issued = d2i_ASN1_TYPE(NULL, &next, (long)content.count);
  bool is_signed = issued && X509_ALGOR_cmp(algorithm, X509_get0_tbs_sigalg(certificate)) == 0 &&
                   ASN1_item_verify(ASN1_ITEM_rptr(ASN1_ANY), algorithm, signature, issued, key) == 1;
  ASN1_TYPE_free(issued);
  return is_signed;
}

bool enclave_seconds(const ASN1_TIME *time, int64_t *seconds) {
  const struct tm epoch = {.tm_year = 70, .tm_mday = 1};
  struct tm date;
  int days = 0, rest = 0;
  if (!time || ASN1_TIME_to_tm(time, &date) != 1 || OPENSSL_gmtime_diff(&days, &rest, &epoch, &date) != 1) return false;
  *seconds = (int64_t)days * 86400 + rest;
  return true;
}

static bool note_date(Verification *verification, EnclaveChain outcome, int depth, const ASN1_TIME *time) {
  int64_t seconds = 0;
  if (!enclave_seconds(time, &seconds)) return false;
  // A caller may excuse an expiry, which must not hide a certificate that is not valid yet.
  if (verification->verdict.outcome != EnclaveChainNotYetValid)
    verification->verdict = (EnclaveChainVerdict){outcome, NULL, depth, seconds};
  return true;
}

// Says whether to go on. Dates are only noted, so that any worse fault further along is the one reported.
static int review(int is_well, X509_STORE_CTX *context) {
  if (is_well) return 1;
  Verification *verification = X509_STORE_CTX_get_app_data(context);
  X509 *certificate = X509_STORE_CTX_get_current_cert(context);
  int depth = X509_STORE_CTX_get_error_depth(context);
  switch (X509_STORE_CTX_get_error(context)) {
    case X509_V_ERR_CERT_SIGNATURE_FAILURE:
      return is_signed_as_issued(certificate, sk_X509_value(X509_STORE_CTX_get0_chain(context), depth + 1),
                                 verification->chain);
    case X509_V_ERR_CERT_HAS_EXPIRED:
      return note_date(verification, EnclaveChainExpired, depth, X509_get0_notAfter(certificate));
    case X509_V_ERR_CERT_NOT_YET_VALID:
      return note_date(verification, EnclaveChainNotYetValid, depth, X509_get0_notBefore(certificate));
    default: return 0;
  }
}

EnclaveChainVerdict enclave_roots_verify(EnclaveRoots *roots, EnclaveBytes chain, int64_t time, EnclaveLists lists) {
  Verification verification = {chain, {.outcome = EnclaveChainTrusted}};
  X509 *leaf = take_link(&chain);
  STACK_OF(X509) *others = sk_X509_new_null();
  for (X509 *other; others && (other = take_link(&chain));) {
    if (!sk_X509_push(others, other)) X509_free(other);
  }
  int error = X509_V_ERR_OUT_OF_MEM;
  bool is_sound = false;
  X509_STORE_CTX *context = X509_STORE_CTX_new();
  if (leaf && others && context && X509_STORE_CTX_init(context, roots, leaf, others) == 1 &&
      X509_STORE_CTX_set_app_data(context, &verification) == 1) {
    // An issuer that was given is trusted as it stands, so that one product line can be allowed without its siblings.
    X509_STORE_CTX_set_flags(context, X509_V_FLAG_PARTIAL_CHAIN);
    X509_STORE_CTX_set_time(context, 0, (time_t)time);
    X509_STORE_CTX_set_verify_cb(context, review);
    is_sound = X509_verify_cert(context) == 1;
    error = X509_STORE_CTX_get_error(context);
  }
  if (is_sound && lists.count > 0) {
    EnclaveChainVerdict listed = enclave_lists_check(lists, context, time);
    if (listed.outcome != EnclaveChainTrusted) verification.verdict = listed;
  }
  X509_STORE_CTX_free(context);
  sk_X509_pop_free(others, X509_free);
  X509_free(leaf);
  ERR_clear_error();
  if (is_sound) return verification.verdict;
  return (EnclaveChainVerdict){.outcome = EnclaveChainUntrusted, .problem = X509_verify_cert_error_string(error)};
}
