#!/usr/bin/env bash
# `vault get` reads all of the newest revision, and only the start of each older one.
echo one >one
enclave vault init v --passphrase-file one
enclave vault unlock v --passphrase-file one
head -c 1M /dev/zero >large
for _ in {1..6}; do enclave vault put v n large; done
traced read -y -o trace enclave vault get v n | cmp - large
bytes=$(awk '/\.revision>/ { sum += $NF } END { print sum }' trace)
((bytes > 1 << 20 && bytes < 2 << 20))
