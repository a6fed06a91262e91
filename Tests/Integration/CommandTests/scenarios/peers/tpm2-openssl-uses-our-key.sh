#!/usr/bin/env bash
# tpm2-openssl signs with our key's file.
keys k
tpm2_openssl pkeyutl -sign -inkey "$(key_file k)" -rawin -digest sha256 -in message -out sig
enclave verify -k k --signature sig message
