#!/usr/bin/env bash
# The libraries give a cause, and the command words the hint with its own flags, in text and in JSON.

with_passcode
echo words >words
refuses 6 '--passcode-file' -- enclave sign -k each message
ends_with 6 enclave sign -k each message --json | jq -r .error.hint | has --passcode-file
enclave lock
refuses 6 'enclave unlock' -- enclave sign -k unlocked message
refuses 3 'enclave key create absent' -- enclave sign -k absent message
refuses 10 'enclave key public' -- enclave encrypt --public-key "$(key_file plain)" message

enclave wallet create w message --require none --recovery-out recovery
refuses 10 --allow-empty -- enclave wallet update w /dev/null
refuses 4 'holds a wallet' 'Not even --force' -- enclave key public plain -o w --force
enclave wallet backup w -o backup --backup-password-file words
refuses 2 --no-recovery -- enclave wallet restore backup again --require none --backup-password-file words

enclave secret set --service a --account b message
enclave secret export -o export --backup-password-file words
refuses 4 --force -- enclave secret import export --backup-password-file words

tpm2_clear -c platform
refuses 9 ENCLAVE_TPM 'enclave wallet restore' -- enclave wallet open w
tpm2_changeauth -c owner secret
refuses 6 --owner-password-file -- enclave key create new
