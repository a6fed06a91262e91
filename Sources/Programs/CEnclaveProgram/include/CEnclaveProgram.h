// What only our own programs may do to their process. No library product links this.
#pragma once

#include <stdbool.h>

// Starts libcrypto without openssl.cnf. Our formats fix every algorithm, so that file has nothing to add but start-up
// time, or a provider that opens some other TPM. Call it before anything else in libcrypto.
void enclave_start_libcrypto(void);

// Whether that call succeeded.
bool enclave_libcrypto_is_unconfigured(void);

// Builds libcrypto's tables of algorithms, and seeds its generator.
void enclave_warm_up_libcrypto(void);

// Turns off core dumps, and tracing by other programs of the same user, until the next exec.
void enclave_forbid_dumps(void);

// When an allocation fails, the program writes `text` to standard error and exits with `exit_status`.
void enclave_set_memory_report(const char *text, int exit_status);

// Exempts large requests to libcrypto's allocator: scrypt's, and those for a whole input. Their callers throw an error
// that says how much was wanted. Call it before anything else in libcrypto.
void enclave_let_large_requests_fail(void);
