#!/usr/bin/env bash
# An update that is killed in the middle of the contents leaves the old wallet, and nothing else.
with_wallet
mkdir disk
cp w disk
mkfifo pipe
enclave wallet update disk/w pipe &
exec 3>pipe
head -c 1M /dev/zero >&3
kill -9 $!
wait $! || test $? = 137
cmp w disk/w
find disk -mindepth 1 | is disk/w
