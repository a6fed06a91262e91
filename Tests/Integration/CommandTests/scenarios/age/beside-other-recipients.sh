#!/usr/bin/env bash
# The plugin works beside other recipients and identities, and one that needs a passcode is not in the way.
# Needs: age 1.3
echo sesame >right
enclave passcode set --passcode-file right
age_key each --require passcode
age_key first
age_key second
age-keygen -o soft.id
age-keygen -o stranger.id
age -r "$(age-keygen -y soft.id)" -R first.to -R second.to -o all.age message
for id in soft first second; do
  cat stranger.id each.id "$id.id" >ids
  age -d -i ids all.age | is hello
done
