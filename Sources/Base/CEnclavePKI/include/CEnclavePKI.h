// libcrypto's ASN.1 and X.509, on the terms of CEnclaveCrypto.
#pragma once

#include "CEnclaveCrypto.h"

// tss2_key.c

typedef ENCLAVE_ENUM {
  EnclaveTSS2Loadable,
  EnclaveTSS2Importable,
  EnclaveTSS2Sealed,
  EnclaveTSS2Policy,
  EnclaveTSS2OtherType,
  EnclaveTSS2Malformed
} EnclaveTSS2Kind;

typedef struct {
  EnclaveTSS2Kind kind;
  bool empty_auth;
  bool rsa_parent;
  uint32_t parent;
  size_t public_count;
  size_t private_count;
} EnclaveTSS2Reading;

// Each area has room for `der.count` bytes.
EnclaveTSS2Reading enclave_tss2_read(EnclaveBytes der, uint8_t *public_area, uint8_t *private_area);
// Returns the count of bytes written, or 0.
size_t enclave_tss2_write(bool empty_auth, uint32_t parent, EnclaveBytes public_area, EnclaveBytes private_area,
                          uint8_t *der, size_t capacity);

// request.c. A PKCS#10 request is given its names, then its key, then its signature, each once and in that order.

typedef struct EnclaveRequest EnclaveRequest;
typedef ENCLAVE_ENUM { EnclaveNameHost, EnclaveNameAddress, EnclaveNameEmail, EnclaveNameResource } EnclaveNameKind;

EnclaveRequest *enclave_request_new(void);
void enclave_request_free(EnclaveRequest *draft);
bool enclave_request_knows_attribute(const char *type);
bool enclave_request_add_attribute(EnclaveRequest *draft, const char *type, const char *value, bool joins_last);
bool enclave_request_add_name(EnclaveRequest *draft, EnclaveNameKind kind, const char *value);
// Sets the key, a SubjectPublicKeyInfo, and gives the SHA-256 of what has to be signed.
bool enclave_request_digest(EnclaveRequest *draft, EnclaveBytes public_key, uint8_t *digest);
bool enclave_request_sign(EnclaveRequest *draft, EnclaveBytes signature);
// Returns the length, or 0. With a null `der` it only measures.
int enclave_request_encode(EnclaveRequest *draft, uint8_t *der);

// attestation.c. What Web Authentication asks of an authenticator's certificate.

typedef struct {
  // Of version 3, and no authority's.
  bool is_end_entity;
  // With a country, an organisation, a common name, and the unit "Authenticator Attestation".
  bool names_vendor;
  // With no subject, a TPM's maker, model and version as its other name, and the use of a TPM's attestation key.
  bool is_for_tpm;
} EnclaveAttestationReading;

EnclaveAttestationReading enclave_attestation_read(EnclaveBytes der);
// False if the certificate names another AAGUID, or names one in a way that is not allowed.
bool enclave_attestation_allows(EnclaveBytes der, EnclaveBytes model);
typedef ENCLAVE_ENUM { EnclaveFamilyECDSA, EnclaveFamilyEdDSA, EnclaveFamilyRSA } EnclaveFamily;
bool enclave_attestation_verify(EnclaveBytes der, EnclaveFamily family, const char *hash, EnclaveBytes message,
                                EnclaveBytes signature);

// certificate.c

enum { ENCLAVE_CERTIFIED_CAPACITY = 384, ENCLAVE_NAME_CAPACITY = 256 };

typedef ENCLAVE_ENUM {
  EnclaveCertifiedRSA,
  EnclaveCertifiedP256,
  EnclaveCertifiedP384,
  EnclaveCertifiedOther
} EnclaveCertified;

typedef struct {
  // Of the certificate alone, or 0 if there is none.
  size_t length;
  EnclaveCertified kind;
  size_t key_length;
  uint32_t exponent;
  // Whether it is an authority's, or states uses that are not those of a TPM's endorsement key.
  bool has_other_purpose;
} EnclaveCertificateReading;

// Reads the certificate that `der` starts with. `key` takes a modulus or a point, and `issuer` a C string, of the
// capacities above.
EnclaveCertificateReading enclave_certificate_read(EnclaveBytes der, uint8_t *key, char *issuer);
typedef ENCLAVE_ENUM { EnclavePartSubject, EnclavePartIssuer, EnclavePartSerialNumber } EnclavePart;

// Writes that part of a certificate in DER, and returns its length, or 0. `output` has room for `der.count` bytes.
size_t enclave_certificate_part(EnclaveBytes der, EnclavePart part, uint8_t *output);

// The length of the SEQUENCE that `der` starts with, or 0 unless there is a whole one.
size_t enclave_sequence_length(EnclaveBytes der);
// The length of the text and padding that `input` starts with, up to a PEM block's line, DER or a control character.
size_t enclave_filler_length(EnclaveBytes input);

typedef struct x509_store_st EnclaveRoots;
typedef struct X509_crl_st EnclaveList;
typedef struct {
  EnclaveList *const *start;
  size_t count;
} EnclaveLists;

typedef ENCLAVE_ENUM {
  EnclaveChainTrusted,
  // Nothing else is wrong with it.
  EnclaveChainExpired,
  EnclaveChainNotYetValid,
  // A list names it. Or all the lists of its issuer are out of date, or none is signed by it.
  EnclaveChainRevoked,
  EnclaveChainStaleList,
  EnclaveChainUnsignedList,
  EnclaveChainUntrusted
} EnclaveChain;

typedef struct {
  EnclaveChain outcome;
  // Why it is untrusted, in static storage.
  const char *problem;
  // The certificate that is out of date, with 0 for the first, and the time at which it ended or will start.
  int depth;
  int64_t time;
} EnclaveChainVerdict;

EnclaveRoots *enclave_roots_new(void);
bool enclave_roots_add(EnclaveRoots *roots, EnclaveBytes der);
// `chain` is the certificate to check, then any that may lead from it to a root.
EnclaveChainVerdict enclave_roots_verify(EnclaveRoots *roots, EnclaveBytes chain, int64_t time, EnclaveLists lists);
void enclave_roots_free(EnclaveRoots *roots);

// revocation.c

// Null unless `der` is one whole revocation list.
EnclaveList *enclave_list_new(EnclaveBytes der);
void enclave_list_free(EnclaveList *list);
// Whether it is a full list, in the name of that certificate's issuer.
bool enclave_list_covers(EnclaveList *list, EnclaveBytes certificate);

// issuing.c

typedef struct {
  bool may_issue;
  int64_t start, end;
} EnclaveAuthorityReading;

EnclaveAuthorityReading enclave_authority_read(EnclaveBytes der);

typedef struct {
  // The subject's SubjectPublicKeyInfo, and its common name in UTF-8.
  EnclaveBytes key, name;
  // The issuer's certificate. With none, the certificate is an authority's own. Otherwise it is a TLS client's.
  EnclaveBytes issuer;
  // A client's other name.
  const char *uri;
  uint8_t serial[16];
  int64_t start, end;
} EnclaveDraft;

// Writes the part that has to be signed, or with that ECDSA signature the whole certificate. Returns the length, or 0.
size_t enclave_draft_encode(EnclaveDraft draft, EnclaveBytes signature, uint8_t *der, size_t capacity);
