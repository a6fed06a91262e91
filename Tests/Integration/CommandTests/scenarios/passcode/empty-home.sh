#!/usr/bin/env bash
# A key's file and the passcode are enough in an empty home.
with_passcode
for key in each unlocked first; do
  mkdir -m 700 "$key" "$key/keys"
  cp "$(key_file "$key")" "$key/keys"
done
enclave passcode change --passcode-file right --new-passcode-file new
rm -r "$ENCLAVE_HOME" "$ENCLAVE_RUNTIME_DIR"
for key in each unlocked first; do signs "$key" --home "$key" --passcode-file new; done
enclave status --home each --json | jq .passcode | is true
enclave --home each passcode remove --yes
tpm2_getcap handles-nv-index | is_empty
