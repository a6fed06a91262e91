#!/usr/bin/env bash
# wallet-measured.sh SIZE: a wallet of that size is made and opened. Each step adds its peak memory to `kibibytes`.
measured() { /usr/bin/time -f %M -a -o kibibytes enclave wallet "$@"; }
truncate -s "$1" contents
measured create big contents --require none --no-recovery --force
measured open big --stream | cmp - contents
