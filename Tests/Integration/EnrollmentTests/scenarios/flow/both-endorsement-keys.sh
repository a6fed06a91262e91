#!/usr/bin/env bash
# Both kinds of endorsement key enrol, and leave nothing in the TPM. P-256 is the default.
# TPM: its own
tpm2_getcap handles-persistent >persistent

# enrol_by KIND ALGORITHM: also leaves that endorsement key, as tpm2-tools makes it, in `der`.
enrol_by() {
  enclave key create "$1"
  no_leftovers
  request "$1" --endorsement-key "$1" | challenge --account "$1" >c
  no_leftovers
  respond "$1" c | accept --json >enrolled
  no_leftovers
  sign "$1" | check | cmp - message
  no_leftovers
  test "$(jq -r .publicKey enrolled)" = "$(enclave key public "$1")"
  tpm2_createek -G "$2" -c ek
  tpm2_flushcontext -t
  tpm2_readpublic -c ek -f der -o der
  tpm2_flushcontext -t
}
enrol_by rsa2048 rsa
tail -c 261 der | head -c 256 | sha256sum | cut -c-64 | is "$(jq -r .endorsementKey enrolled)"
enrol_by p256 ecc
tail -c 65 der | sha256sum | cut -c-64 | is "$(jq -r .endorsementKey enrolled)"

tpm2_getcap handles-persistent | cmp - persistent
find home/attestation -name '[!.]*' -type f | wc -l | is 1
request k | jq .endorsementKey | is "$(request k --endorsement-key p256 | jq .endorsementKey)"
