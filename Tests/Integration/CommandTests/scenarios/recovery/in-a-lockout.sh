#!/usr/bin/env bash
# Each recipe of docs/guides/recovery.md does in a lockout what that page's table says.
with_passcode
echo 'six words' >words
enclave wallet create w message --recovery-out recovery --passcode-file right
enclave secret set --service s --account unlocked --accessible when-unlocked message
enclave encrypt -k unlocked message -o box
lock_out() {
  for _ in 1 2 3; do refuses 5 wrong -- enclave sign -k "$1" message "$2" wrong; done
  refuses 7 -- enclave sign -k "$1" message "$2" right
}
enclave key create own --require password --password-file right
lock_out own --password-file

refuses 7 lockout -- enclave doctor w -o report
has 'key plain' 'wallet w' 'the lockout bars it' <report

# Saving what an unlock still opens.
enclave decrypt -k unlocked box | is hello
enclave secret export -o export --backup-password-file words
enclave secret set --service s --account each --require passcode message
refuses 7 -- enclave secret export -o all --backup-password-file words --passcode-file right
enclave secret get --service s --account unlocked | is hello

# Rescuing a wallet.
enclave wallet check w --recovery-file recovery
refuses 7 -- enclave wallet restore w guarded --recovery-file recovery --passcode-file right
enclave wallet restore w open --recovery-file recovery --require none
enclave wallet open open | is hello

# A lost record of the passcode, and a removed index.
mv "$ENCLAVE_HOME/passcode.pem" .
refuses 7 -- enclave sign -k each message --passcode-file right
signs plain
cp passcode.pem "$ENCLAVE_HOME"
refuses 7 -- enclave unlock --passcode-file right

# A forgotten passcode.
enclave passcode remove --yes
refuses 7 -- enclave passcode set --passcode-file new
enclave lockout reset
enclave passcode set --passcode-file new

# A cleared TPM.
lock_out own --password-file
tpm2_clear -c platform
enclave passcode remove --yes
enclave setup --lockout-password-out lockout
enclave passcode set --passcode-file right
enclave key delete each --yes
enclave key create each --require passcode
signs each --passcode-file right
