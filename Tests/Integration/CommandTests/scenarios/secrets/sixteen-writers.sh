#!/usr/bin/env bash
# Sixteen writers at once lose nothing.
writer() { for n in 1 2 3; do echo "$1.$n" | enclave secret set --service "$1" --account "$n"; done; }
for w in {1..16}; do
  writer "$w" &
  writers+=($!)
done
for pid in "${writers[@]}"; do wait "$pid"; done
for w in {1..16}; do
  for n in 1 2 3; do enclave secret get --service "$w" --account "$n" | is "$w.$n"; done
done
enclave secret list | wc -l | is 48
