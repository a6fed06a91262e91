#!/usr/bin/env bash
# A key follows the kernels that the real systemd-measure has signed, under every kind of rule.
export ENCLAVE_BOOT_SIGNATURES=$PWD/signatures.json
for name in maker stranger; do openssl genpkey -quiet -algorithm RSA -out $name.key; done
openssl pkey -in maker.key -pubout -out maker.pem

sign_kernel() {
  printf %s "$1" >kernel
  openssl pkey -in "${2:-maker}.key" -pubout -out signer.pem
  /usr/lib/systemd/systemd-measure sign --linux=kernel --bank=sha256 --private-key="${2:-maker}.key" --public-key=signer.pem \
    --tpm2-device="$ENCLAVE_TPM" --json=short >signatures.json
}
boot() {
  reboot_tpm
  extend 11 '.linux\0' "$1" enter-initrd leave-initrd sysinit ready
}
secrets=(--passcode-file right --password-file new)

with_passcode
sign_kernel one
boot one
enclave key create k --boot-key maker.pem
enclave key create all --boot-key maker.pem --require passcode,password --accessible when-unlocked --pcrs 7 --password-file new 2>/dev/null
enclave key show k --json | jq -r .boot | is "$(jq -r '.sha256[0].pkfp' signatures.json)"
enclave encrypt -k all message -o box
enclave wallet create w message --require none --boot-key maker.pem --no-recovery
enclave secret set --service s --account a --boot-key maker.pem message

sign_kernel two
boot two
signs k
signs all "${secrets[@]}"
enclave decrypt -k all box "${secrets[@]}" | cmp - message
enclave wallet rekey w
enclave secret export -o export --backup-password-file new
enclave secret import export --backup-password-file new --force
enclave secret get s/a | cmp - message

boot three
refuses 12 'has not signed' 'PCR 11' -- enclave sign -k k message
refuses 12 'has not signed' -- enclave sign -k all message "${secrets[@]}"
refuses 12 'has not signed' -- enclave wallet open w
refuses 12 'has not signed' -- enclave secret get s/a
enclave key create early --boot-key maker.pem 2>&1 | has 'cannot be used yet'
sign_kernel three stranger
refuses 12 'signed by its boot key' -- enclave sign -k k message
jq --arg ours "$(enclave key show k --json | jq -r .boot)" '.sha256[].pkfp = $ours' signatures.json >forged.json
ENCLAVE_BOOT_SIGNATURES=forged.json refuses 12 forged -- enclave sign -k k message
ENCLAVE_BOOT_SIGNATURES=absent refuses 12 'no file of signatures' -- enclave sign -k k message
ENCLAVE_BOOT_SIGNATURES=message refuses 10 message -- enclave sign -k k message
sign_kernel three
ENCLAVE_BOOT_SIGNATURES=message:forged.json:signatures.json signs k

refuses 10 -- enclave key create bad --boot-key message
refuses 2 'cannot be used together' -- enclave key create bad --boot-key maker.pem --boot-approved
no_leftovers
tpm_property LOCKOUT_COUNTER | is 0
