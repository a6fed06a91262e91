#!/usr/bin/env bash
# tpm2-tools finds that a key is fixed to its TPM. The file's first OCTET STRING is the TPM2B_PUBLIC.
keys k
openssl asn1parse -in "$(key_file k)" | grep 'OCTET STRING' | sed -n '1s/.*://p' | basenc -d --base16 >public
tpm2_print -t TPM2B_PUBLIC public | has 'fixedtpm|fixedparent|sensitivedataorigin'
