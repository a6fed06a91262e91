#!/usr/bin/env bash
# ECIES takes up to 256 MiB, and points to wallets for more.
keys k
truncate -s 256M largest
truncate -s $(((256 << 20) + 1)) over
truncate -s 10G huge
enclave encrypt -k k largest | basenc --base16 -w 64 | enclave decrypt -k k | cmp - largest
refuses 10 '256 MiB' wallet -- enclave encrypt -k k over
refuses 10 '256 MiB' wallet -- enclave encrypt -k k /dev/zero
refuses 10 '256 MiB' wallet -- enclave decrypt -k k huge
