#!/usr/bin/env bash
# Signing lines asks for the passcode once, and reads it from a pipe once.
with_passcode
cat >askpass <<'SCRIPT'
#!/bin/sh
echo "$1" >> asked
cat right
SCRIPT
chmod +x askpass

signed() { (($(wc -l <sigs) == $1)); }
# Each line waits for the signature before it, so the key is loaded afresh for every one.
sign_slowly() {
  : >sigs
  for n in 1 2 3; do
    echo "$n"
    eventually signed "$n"
  done | ENCLAVE_ASKPASS=./askpass enclave sign -k each --lines "$@" >>sigs
  seq 3 | enclave verify -k each --lines --signature sigs
}
sign_slowly --reason 'Close the books'
sign_slowly --passcode-file <(cat right)
grep -o 'Close the books' asked | wc -l | is 1
grep -o '"each"' asked | wc -l | is 1
