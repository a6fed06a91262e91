#!/usr/bin/env bash
# `doctor` names each secret, remembered vault, wallet and parent that is in trouble, and spends no try.
with_wallet passcode
enclave secret set --service s --account plain message
enclave secret set --service s --account guarded --require passcode message
enclave wallet create boot seed --require none --pcrs 7 --no-recovery
enclave wallet create plain seed --require none --no-recovery
enclave vault init notes --passphrase-file words
enclave vault remember notes --passphrase-file words --require none --pcrs 7
subjects() { jq -r --arg severity "$1" '.findings[] | select(.severity == $severity).subject' report; }
examine() { enclave doctor --json -o report --force "$@"; }
vault="remembered vault $(basename "$ENCLAVE_HOME"/vaults/*.key | head -c 16)"

examine w boot plain
subjects ok | has keychain "$vault" 'wallet w' 'wallet boot' 'wallet plain' 'parent 0x81000001'

# The TPM loads keys under the parent, and refuses its salt.
refusing_salt() {
  "$REPOSITORY/Tests/Support/tpm-relay" --code 176 --times 0 --do answer:80010000000a000002c4 -- \
    enclave doctor --json -o report --force "$@"
}
refusing_salt --home empty
subjects warning | has 'parent 0x81000001'
enclave key create k --home keyed
refuses 8 'parent 0x81000001' -- refusing_salt --home keyed

tpm2_pcrextend "7:sha256=$(printf %064d 1)"
head -c -1 plain >short
echo damage >"$ENCLAVE_HOME/vaults/00.key"
refuses 10 '5 problems' -- examine short absent boot w
subjects problem | is 'remembered vault 00.key' "$vault" 'wallet short' 'wallet absent' 'wallet boot'
subjects ok | has keychain 'wallet w'

enclave passcode remove --yes
fails examine w
subjects problem | has 'secret "s/guarded"' 'wallet w'
has 'wallet restore' <report
echo damage >"$ENCLAVE_HOME/keychain.sqlite"
fails examine plain
subjects problem | has keychain
subjects ok | has 'wallet plain'
tpm_property LOCKOUT_COUNTER | is 0
no_leftovers
