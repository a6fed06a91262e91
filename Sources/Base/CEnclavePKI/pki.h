#pragma once

#include "../CEnclaveCrypto/support.h"
#include "CEnclavePKI.h"

#include <openssl/x509v3.h>

// Takes one certificate off the front of `rest`, or is null.
X509 *enclave_certificate_take(EnclaveBytes *rest);
// Whether its extended key usage has that identifier, in dotted numbers. With no such extension it is `otherwise`.
bool enclave_certificate_has_use(X509 *certificate, const char *use, bool otherwise);
// Seconds since 1970.
bool enclave_seconds(const ASN1_TIME *time, int64_t *seconds);
// Holds a verified chain, and the trusted certificates above it, to the lists of their issuers.
EnclaveChainVerdict enclave_lists_check(EnclaveLists lists, X509_STORE_CTX *verified, int64_t time);
