#!/usr/bin/env bash
# We sign with the files of tpm2-openssl's keys, with and without a password.
adopt() {
  tpm2_openssl genpkey -algorithm EC -pkeyopt group:P-256 "${@:2}" -out "$1.pem"
  tpm2_openssl pkey -in "$1.pem" -passin pass:sesame -pubout -out "$1.pub"
  enclave key adopt "$1" "$1.pem"
  refuses 4 "$1" -- enclave key adopt "$1" "$1.pem"
  refuses 10 TSS2 -- enclave key adopt other "$1.pub"
}

adopt theirs
enclave sign -k theirs message >sig
openssl dgst -sha256 -verify theirs.pub -signature sig message

adopt guarded -pkeyopt user-auth:sesame
enclave sign -k guarded message --password-file <(printf 'sesame\r\n') >sig
openssl dgst -sha256 -verify guarded.pub -signature sig message
enclave key list | grep ^guarded | has ' password '
refuses 6 password -- enclave sign -k guarded message
refuses 5 password -- enclave sign -k guarded message --password-file - <<<wrong
no_leftovers
