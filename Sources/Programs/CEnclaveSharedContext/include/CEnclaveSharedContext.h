// Replaces libcrypto's OSSL_LIB_CTX_new for the whole process. Only a program that uses ESAPI links this.
#pragma once

// Has ESAPI use libcrypto's default context. Call it after enclave_start_libcrypto, before any thread starts.
void enclave_share_libcrypto_context(void);
