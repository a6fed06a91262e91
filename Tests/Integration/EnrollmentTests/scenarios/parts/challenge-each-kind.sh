#!/usr/bin/env bash
# Makes a key under each kind of rule, with a challenge for it in KEY.challenge.
enclave key create each --require passcode
enclave key create finger --require biometry
enclave key create own --require password --password-file word
enclave key create boot --pcrs 11
for key in each finger own boot; do request "$key" | challenge --account alice >"$key.challenge"; done
