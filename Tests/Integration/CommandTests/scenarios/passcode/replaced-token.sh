#!/usr/bin/env bash
# While the TPM has an unlock token that is not ours, `lock` fails and `status` does not say "locked".
with_passcode
elsewhere() { ENCLAVE_RUNTIME_DIR=$PWD/elsewhere enclave "$@"; }

# Using a key drops the refused token, which must not hide it.
for use in true 'refuses 6 -- enclave sign -k unlocked message'; do
  elsewhere unlock --passcode-file right
  $use
  for _ in first again; do
    refuses 6 'may still be open' 'enclave unlock' -- enclave lock
    enclave status --json | jq -c '[.unlocked, .lockInDoubt]' | is '[false,true]'
  done
  enclave status | has 'in doubt'
  elsewhere sign -k unlocked message >signature

  enclave unlock --passcode-file right
  enclave lock
  enclave status --json | jq .lockInDoubt | is false
  refuses 6 -- elsewhere sign -k unlocked message
  enclave unlock --passcode-file right
done

# A lock that could not reach the TPM has revoked nothing, so the next one must not pass for a success.
refuses 8 'not revoked' -- enclave lock --tpm "swtpm:path=$PWD/absent"
refuses 6 'may still be open' -- enclave lock
