#pragma once

#include "../CEnclaveCrypto/support.h"
#include "CEnclavePKI.h"

#include <openssl/x509v3.h>

// Takes one certificate off the front of `rest`, or is null.
X509 *enclave_certificate_take(EnclaveBytes *rest);
// Whether its extended key usage has that identifier, in dotted numbers. With no such extension it is `otherwise`.
bool enclave_certificate_has_use(X509 *certificate, const char *use, bool otherwise);
