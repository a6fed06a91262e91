#!/usr/bin/env bash
# On the same TPM, a wallet's file and the passcode are enough.
with_wallet passcode
refuses 6 passcode -- enclave wallet open w
refuses 5 -- enclave wallet open w --passcode-file words
rm -rf "$ENCLAVE_HOME" "$ENCLAVE_RUNTIME_DIR"
enclave wallet open w --passcode-file right -o out
cmp out seed
enclave wallet open - --passcode-file right < <(cat w) | cmp - seed
stat -c %a w recovery out | is 600 600 600
