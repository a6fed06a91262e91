#!/usr/bin/env bash
# An export says what stays behind, and an import takes the rest to another TPM.
enclave secret set --service api --account ci message
enclave secret set --service s --account a --this-device-only message
echo 'six words' >words
enclave secret export -o backup --backup-password-file words 2>errors
has '1 item may not leave' <errors
enclave simulator exec -- sh -ec '
  enclave secret import backup --backup-password-file words
  enclave secret list | wc -l
  enclave secret get --service api --account ci' | is 1 hello
refuses 5 wrong -- enclave secret import backup --backup-password-file message
