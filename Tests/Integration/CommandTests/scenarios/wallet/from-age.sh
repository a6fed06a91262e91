#!/usr/bin/env bash
# What age wrote, binary or armored, is restored, and age's own key serves as a recovery key.
age-keygen -o key
recipient=$(age-keygen -y key)
age -r "$recipient" -o binary message
age -a -r "$recipient" -o text message
for source in binary text; do
  enclave wallet restore "$source" "$source.wallet" --recovery-file key --require none --armor
  enclave wallet open "$source.wallet" | cmp - message
  age -d -i key "$source.wallet" | cmp - message
done
enclave wallet create w message --require none --recovery-recipient "$recipient"
age -d -i key w | cmp - message
