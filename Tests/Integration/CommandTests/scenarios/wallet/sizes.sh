#!/usr/bin/env bash
# Sizes around that of a chunk come back as they went, through us and through age.
for size in 0 1 65535 65536 65537; do
  head -c "$size" /dev/urandom >contents
  enclave wallet create "w$size" contents --require none --recovery-out "r$size"
  enclave wallet open "w$size" | cmp - contents
  age -d -i "r$size" "w$size" | cmp - contents
  enclave wallet show "w$size" --json | jq .length | is "$size"
done
