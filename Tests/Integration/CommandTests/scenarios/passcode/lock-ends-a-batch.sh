#!/usr/bin/env bash
# Locking ends a batch of signatures that is under way.
with_passcode
lines() {
  echo 1
  eventually test -s sigs
  enclave lock
  echo 2
}
batch() { lines | enclave sign -k unlocked --lines >sigs; }
refuses 6 locked -- batch
echo 1 | enclave verify -k unlocked --lines --signature sigs
