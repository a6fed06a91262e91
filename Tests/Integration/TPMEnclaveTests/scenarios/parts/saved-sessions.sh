#!/usr/bin/env bash
# With every session taken and saved by others, we give up and flush none of them.
enclave key create k
echo hello | enclave encrypt -k k >message
while tpm2_startauthsession -S session 2>/dev/null; do :; done
tpm2_getcap handles-saved-session >before
refuses 8 'too busy' -- enclave decrypt -k k message
tpm2_getcap handles-saved-session | cmp - before
