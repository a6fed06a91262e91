#!/usr/bin/env bash
# Two updates at once leave one of them whole. Each has begun its file, and has most of its input, before either ends.
with_wallet
head -c 300K /dev/urandom >a
head -c 300K /dev/urandom >b
mkfifo to-a to-b
enclave wallet update w to-a &
first=$!
enclave wallet update w to-b &
second=$!
exec 3>to-a 4>to-b
cat a >&3
cat b >&4
exec 3>&- 4>&-
wait "$first"
wait "$second"
enclave wallet open w -o out
cmp -s out a || cmp out b
age -d -i recovery w | cmp - out
