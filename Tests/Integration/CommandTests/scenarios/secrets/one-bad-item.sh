#!/usr/bin/env bash
# Items that are damaged or stranded are named, and stop nothing for the others.
with_passcode
echo 'six words' >words
store() { enclave secret set --service s --account "$@" message; }
value() { enclave secret get --service s --account "$@"; }
sql() {
  "$PYTHON" "$REPOSITORY/Tests/Integration/EnclaveKeychainTests/scenarios/parts/sql.py" \
    "$ENCLAVE_HOME/keychain.sqlite" "$@" >/dev/null
}
# The first key for items that need nothing is another TPM's.
enclave simulator exec -- enclave secret set --home "$ENCLAVE_HOME" --service s --account foreign message
store unlocked --accessible when-unlocked
for account in good row value name; do store "$account"; done
store key --require passcode
store keyless --require password --password-file new
store boot --pcrs 7
tpm2_pcrextend "7:sha256=$(printf %064d 1)"
sql "UPDATE keys SET file = substr(file, 1, 100) WHERE name = (SELECT key FROM items WHERE account = 'key')" \
  "DELETE FROM keys WHERE name = (SELECT key FROM items WHERE account = 'keyless')" \
  "UPDATE items SET created = 'x' WHERE account = 'row'" \
  "UPDATE items SET sealed = substr(sealed, 1, length(sealed) - 1) WHERE account = 'value'" \
  "UPDATE items SET account = CAST(x'6eff' AS TEXT) WHERE account = 'name'"
name=n$'\xef\xbf\xbd'

enclave secret list 2>errors | grep -c damaged | is 4
has '"s/key"' '"s/keyless"' '"s/row"' <errors
enclave secret list --json | jq -r '.[] | select(.error).account' | is key keyless "$name" row
value good | is hello
enclave secret exec A=s/good -- printenv A | is hello
for pair in key:10 keyless:10 row:10 "$name:10" value:1 boot:12 foreign:9; do
  refuses "${pair#*:}" "\"s/${pair%:*}\"" -- value "${pair%:*}"
done
refuses 125 '"s/boot"' -- enclave secret exec A=s/good B=s/boot -- true

bad=(boot foreign key keyless "$name" row value)
refuses 12 'lacks 7 items' -- sh -c 'enclave secret export -o part --backup-password-file words --json >report'
jq -r '.exported, .unreadable[].account' report | is 2 "${bad[@]}"
enclave secret import part --backup-password-file words --force --json | jq .imported | is 2
refuses 12 '7 problems' -- enclave doctor --json -o findings
jq -r '.findings[] | select(.severity == "problem").subject' findings | cut -d/ -f2 | tr -d '"' | is "${bad[@]}"
enclave passcode remove --yes --json | jq -r '.destroyedSecrets[].account' | is unlocked

refuses 10 'state its rules' -- store key
for account in key row boot foreign; do store "$account" --require none; done
store value
for account in keyless "$name" unlocked; do enclave secret delete --service s --account "$account"; done
enclave secret export -o whole --backup-password-file words --json | jq -c '[.exported, .unreadable]' | is '[6,[]]'
