#!/usr/bin/env bash
# The doctor warns of a keychain that has been emptied.
findings() { enclave doctor --json | jq -r '.findings[] | select(.subject == "keychain").severity'; }
findings | is_empty
enclave secret set --service s --account a message
: >"$ENCLAVE_HOME/keychain.sqlite"
findings | is warning
enclave secret set --service s --account a message
findings | is ok
