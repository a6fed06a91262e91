#!/usr/bin/env bash
# Keys work on a device, and leave nothing loaded.
echo secret >passcode
enclave passcode set --passcode-file passcode
enclave key create k --require passcode
enclave key public k >k.pem
enclave sign -k k passcode --passcode-file passcode >signature
openssl dgst -sha256 -verify k.pem -signature signature passcode | is 'Verified OK'
enclave encrypt -k k passcode | enclave decrypt -k k --passcode-file passcode | is secret
tpm2_getcap handles-transient | is_empty
tpm2_getcap handles-loaded-session | is_empty
