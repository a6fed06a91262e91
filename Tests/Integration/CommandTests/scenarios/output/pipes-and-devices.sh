#!/usr/bin/env bash
# Pipes and devices are written to, and not replaced.
keys k
mkfifo pipe
enclave key public k -o pipe &
cmp pipe k.pub
wait $!
test -p pipe
enclave key public k -o /dev/stdout | cmp - k.pub
enclave key public k -o - | cmp - k.pub
