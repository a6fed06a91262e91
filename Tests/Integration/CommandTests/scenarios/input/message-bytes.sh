#!/usr/bin/env bash
# A message, unlike a key or a signature, is taken byte for byte.
keys k
enclave sign -k k message -o sig
for variant in 'hello' 'hello\r\n' '\xef\xbb\xbfhello\n'; do
  printf %b "$variant" | refuses 1 'does not match' -- enclave verify -k k --signature sig
done
