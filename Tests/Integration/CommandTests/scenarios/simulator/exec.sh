#!/usr/bin/env bash
# `simulator exec` gives a program a TPM and a home that are thrown away, and passes its descriptors on.
keys k
# shellcheck disable=SC2016
enclave simulator exec -- sh -ec '
  enclave key create new
  enclave key list
  tpm2_getcap handles-persistent
  cat - /dev/fd/3
  echo "$ENCLAVE_HOME"' <message 3<message >lines
head -n -1 lines | cut -c-5 | is 'new  ' '- 0x8' hello hello
home=$(tail -n 1 lines)
[[ $home == /* && ! -e $home ]]
enclave key list | cut -d' ' -f1 | is k
