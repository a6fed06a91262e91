#!/usr/bin/env bash
# A password uses up the TPM's RETRY, and the passcode still counts as the first unlock.
enclave sign -k other secret --password-file secret >signature
enclave sign -k guarded secret --passcode-file secret >signature
enclave sign -k background secret --no-prompt >signature
