#!/usr/bin/env bash
# wallet-full-disk.sh COMMAND: the disk starts with no room, and gains a page at a time until the wallet's command fits.
read -ra command <<<"$1"
with_wallet
seq 2000 >>seed
enclave wallet update w seed
mkdir disk
mount -t tmpfs -o size=1m none disk
cp w disk
fails cat /dev/zero >disk/filler
refusals=0
until enclave wallet "${command[@]}" 2>errors; do
  test $? = 11
  grep -qi 'space\|full' errors
  cmp w disk/w
  find disk -mindepth 1 | sort | is disk/filler disk/w
  truncate -s "-$(getconf PAGESIZE)" disk/filler
  refusals=$((refusals + 1))
done
test "$refusals" -ge 1
fails cmp -s w disk/w
enclave wallet open disk/w | cmp - seed
