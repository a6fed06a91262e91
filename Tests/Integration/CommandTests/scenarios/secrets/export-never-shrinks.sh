#!/usr/bin/env bash
# Not even --force replaces an export with one that has lost an item, unless it was deleted from the same keychain.
with_passcode
echo 'six words' >words
store() { enclave secret set --service s --account "$@" message; }
save() { enclave secret export -o backup --backup-password-file words --force "$@"; }
spares() {
  cp backup before
  refuses "$@"
  cmp backup before
}
store plain
store gone
cp -a "$ENCLAVE_HOME" earlier
store plain
store first --accessible after-first-unlock
store boot --pcrs 7
save

spares 4 '"s/plain"' empty -- save --home missing
store plain --home other
spares 4 '"s/gone"' 'another one' -- save --home other
spares 4 '"s/first"' older -- save --home earlier
spares 9 'Nothing was exported' -- enclave simulator exec -- \
  enclave secret export -o backup --backup-password-file words --force --home "$ENCLAVE_HOME"
spares 4 'another password' -- enclave secret export -o backup --backup-password-file new --force --home other

enclave secret delete --service s --account gone
save --json | jq -c '[.exported, .dropped[].account]' | is '[3,"gone"]'

cp -a "$ENCLAVE_HOME" pinned
store plain --this-device-only --home pinned
spares 4 '"s/plain"' 'cannot be exported' -- save --home pinned
tpm2_pcrextend "7:sha256=$(printf %064d 1)"
spares 4 '"s/boot"' 'cannot be exported' -- save
enclave passcode remove --yes
store boot --pcrs 7
spares 4 '"s/first"' 'cannot be exported' -- save

# Nor do older values, or another keychain's, replace those of the same names.
rm backup
echo later >later
store only --home single
cp -a single stale
enclave secret set --service s --account only later --home single
store only --home namesake
save --home single
spares 4 'other values of "s/only"' -- save --home stale
spares 4 'other values of "s/only"' -- save --home namesake
enclave secret set --service s --account only later --home namesake
save --home namesake

# With nothing missing, the password may change.
store first --require none
store another
enclave secret export -o backup --backup-password-file new --force --json | jq .exported | is 4
