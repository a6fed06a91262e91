#!/usr/bin/env bash
# A damaged key hides no other, and can be deleted.
keys a b c
truncate -s 300 "$(key_file b)"
enclave key list >rows 2>errors
has b.pem <errors
cut -c1 rows | is a b c
grep 'damaged$' rows | cut -c1 | is b
enclave key list --json | jq -c 'map(.error.code)' | is '[null,"malformed-input",null]'
refuses 10 damaged -- enclave sign -k b message
refuses 10 damaged -- enclave key public b
refuses 10 damaged -- enclave key create b --if-missing
refuses 2 damaged --yes -- enclave key delete b
enclave key delete b --yes | is_empty
enclave key list | cut -c1 | is a c
