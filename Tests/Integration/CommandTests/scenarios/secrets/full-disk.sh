#!/usr/bin/env bash
# A full disk leaves the old value. It gains room a little at a time, until the new value fits.
# Needs: mounts
mkdir disk
mount -t tmpfs -o size=1m none disk
export ENCLAVE_HOME=disk
item=(--service api --account ci)
head -c 20K /dev/urandom >new
enclave secret set "${item[@]}" message
fails cat /dev/zero >disk/filler
refusals=0
until enclave secret set "${item[@]}" new 2>errors; do
  test $? = 11
  enclave secret get "${item[@]}" | cmp - message
  truncate -s -8K disk/filler
  refusals=$((refusals + 1))
done
test "$refusals" -ge 2
enclave secret get "${item[@]}" | cmp - new
