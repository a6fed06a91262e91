#!/usr/bin/env bash
# Six processes use one passcode key at once.
echo secret >passcode
enclave passcode set --passcode-file passcode
enclave key create k --require passcode
use() {
  echo "$1" | enclave encrypt -k k | enclave decrypt -k k --passcode-file passcode | is "$1"
  enclave verify -k k passcode --signature <(enclave sign -k k passcode --passcode-file passcode)
}
for n in {1..6}; do
  use "$n" &
  users+=($!)
done
for pid in "${users[@]}"; do wait "$pid"; done
