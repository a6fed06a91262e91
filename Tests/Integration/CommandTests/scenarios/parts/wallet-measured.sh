#!/usr/bin/env bash
# wallet-measured.sh SIZE: a wallet of that size is made and opened. `kibibytes` gets the peak memory of each step.
# Memory grows with the threads, so every machine runs as many as there can be.
build_preload many_cores
measured() { LD_PRELOAD=./many_cores.so /usr/bin/time -f %M -a -o kibibytes enclave wallet "$@"; }
rm -f kibibytes
truncate -s "$1" contents
measured create big contents --require none --no-recovery --force
measured open big --stream | cmp - contents
