#!/usr/bin/env bash
# A fleet's key approves values before the machine has them.
export ENCLAVE_BOOT_SIGNATURES=$PWD/signatures.json
keys fleet
extend 4 loader
enclave boot sign -k fleet --pcrs 4,7 -o signatures.json
enclave key create k --boot-key fleet.pub
next=$({ head -c 32 /dev/zero && printf newer | openssl dgst -sha256 -binary; } | sha256sum | cut -c-64)
enclave boot sign -k fleet --pcrs "4=$next,7" --add-to signatures.json -o signatures.json --force
jq -r '.sha256[1].sig' signatures.json | base64 -d >sig
jq -r '.sha256[1].pol' signatures.json | tr a-f A-F | basenc -d --base16 | openssl dgst -sha256 -verify fleet.pub -signature sig

for loader in newer loader; do
  reboot_tpm
  extend 4 $loader
  signs k
done
# A rotation of the fleet's key strands nobody.
enclave key rotate fleet
extend 4 newest
enclave boot sign -k fleet --pcrs 4,7 -o signatures.json --force 2>&1 | has 'PCR 7 holds no measurement'
signs k
extend 7 'Secure Boot is off'
refuses 12 'PCRs 4, 7' -- enclave sign -k k message
refuses 2 '64 hex digits' -- enclave boot sign -k fleet --pcrs 4=00
refuses 10 'earlier signatures' -- enclave boot sign -k fleet --pcrs 4 --add-to message
