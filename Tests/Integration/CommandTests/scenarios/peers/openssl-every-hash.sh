#!/usr/bin/env bash
# OpenSSL verifies our signatures, and we verify its, with every hash.
keys k
openssl ecparam -name prime256v1 -genkey -noout -out theirs.key
openssl pkey -in theirs.key -pubout -out theirs.pub
for hash in sha1 sha224 sha256 sha384 sha512; do
  digest=$("${hash}sum" <message | cut -d' ' -f1)
  enclave sign -k k --hash "$hash" message >sig
  openssl dgst "-$hash" -verify k.pub -signature sig message
  enclave sign -k k --digest "$digest" >sig
  openssl dgst "-$hash" -verify k.pub -signature sig message
  openssl dgst "-$hash" -sign theirs.key -out sig message
  enclave verify --public-key theirs.pub --signature sig --hash "$hash" message
  enclave verify --public-key theirs.pub --signature sig --digest "$digest"
done
refuses 1 'does not match' -- enclave verify --public-key theirs.pub --signature sig message
refuses 1 'does not match' -- enclave verify -k k --signature sig --hash sha512 message
