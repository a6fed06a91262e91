#!/usr/bin/env bash
# The passcode approves one boot at a time, after an update as well as before.
approve() { enclave boot approve --pcrs 4 --passcode-file "$1"; }
boot() {
  reboot_tpm
  extend 4 "$1"
}
boot old
refuses 12 'no passcode' -- enclave boot approve --pcrs 4
with_passcode
refuses 12 'enclave boot approve' -- enclave key create k --boot-approved
refuses 6 passcode -- enclave boot approve --pcrs 4
approve right
enclave key create k --boot-approved
enclave key create both --boot-approved --require user-presence,password --password-file new
signs k

boot new
refuses 12 'enclave boot approve --pcrs 4' -- enclave sign -k k message
enclave doctor >report || true
has 'enclave boot approve --pcrs 4' <report
refuses 5 -- approve wrong
refuses 12 -- enclave sign -k k message
approve right
signs k
signs both --passcode-file right --password-file new
enclave doctor | has 'approved one'
boot old
refuses 12 'not the approved one' -- enclave sign -k k message

# The owner can neither write the index, nor keep it from being approved again.
index=$(tpm2_nvreadpublic | awk '/^0x/ { handle = $1 } /size: 38/ { print handle }' | tr -d :)
fails tpm2_nvwrite -C o -i message "$index" 2>/dev/null
tpm2_nvundefine "$index"
refuses 12 'No boot has been approved' -- enclave sign -k k message
approve right

# Such a key proves no passcode, so it must not give its own to another home.
mkdir -p other/keys
cp "$(key_file k)" other/keys
ENCLAVE_HOME=$PWD/other signs k
fails test -e other/passcode.pem

enclave passcode remove --yes --json | jq -r '.destroyedKeys[]' | has both k
tpm2_getcap handles-nv-index | is_empty
refuses 12 removed -- enclave sign -k k message
