#!/usr/bin/env bash
# Brings about every JSON report on a new TPM, and prints each after its command's name and a tab.
set -euo pipefail
repository=$(dirname "${BASH_SOURCE[0]}")/../../..
token=(/usr/bin/python3 -B "$repository/Examples/enrollment/soft_token.py")

report() {
  local words json
  read -ra words <<<"$1"
  json=$(enclave "${words[@]}" --json "${@:2}")
  printf '%s\t%s\n' "$1" "$json"
}
failure() { printf 'error\t%s\n' "$(enclave "$@" --json 2>&1)"; }

echo sesame >words
passcode=(--passcode-file words)
report --version
report status
report setup --lockout-password-out lockout
report 'lockout reset' --lockout-password-file lockout
report 'passcode set' "${passcode[@]}"
report 'passcode change' "${passcode[@]}" --new-passcode-file words
report lock
report unlock "${passcode[@]}"
report status

report 'key create' guarded --require passcode --pcrs 7
report 'key create' k
report 'key rotate' k
report 'key retire' k --yes
report 'boot approve' --pcrs 7 "${passcode[@]}"
report 'boot sign' -k k --pcrs 7
report 'key create' booted --boot-approved
openssl genpkey -algorithm EC -pkeyopt group:P-256 -out group.key
enclave key import-request | enclave key wrap --request - --private-key group.key | report 'key import' group -
report 'key show' guarded
openssl req -x509 -newkey ed25519 -nodes -keyout ca.key -subj /CN=ca -out ca.pem
enclave csr -k k --subject /CN=k | openssl x509 -req -CA ca.pem -CAkey ca.key -out chain.pem
report 'key certificate' k chain.pem
report 'key adopt' copy "$ENCLAVE_HOME/keys/guarded.pem"
echo damage >"$ENCLAVE_HOME/keys/copy.pem"
report 'key list'
printf 'doctor\t%s\n' "$(enclave doctor --json 2>/dev/null)"
report 'key delete' copy --yes
enclave sign -k k words >signature
report verify -k k --signature signature words
failure sign -k guarded words --passcode-file signature
failure key show absent

report 'wallet create' wallet words --require passcode --pcrs 7 --recovery-out recovery "${passcode[@]}"
report 'wallet show' wallet
report 'wallet update' wallet words "${passcode[@]}"
report 'wallet rekey' wallet "${passcode[@]}"
report 'wallet check' wallet --recovery-file recovery
report 'wallet restore' wallet rescued --recovery-file recovery --require passcode --pcrs 7 "${passcode[@]}"

report 'secret set' --service s --account guarded --require passcode --pcrs 7 words
report 'secret set' --service s --account plain words
report 'secret collection' work --default
report 'secret list'
report 'login enable' "${passcode[@]}"
report 'login disable'

report 'vault init' vault --passphrase-file words --hint hint
report 'vault remember' vault --passphrase-file words --require none
report 'vault unlock' vault
report 'vault put' vault note words
report 'vault put' vault note words
report 'vault put' vault note /dev/null
report 'vault list' vault
report 'vault delete' vault note
report 'vault history' vault note
report 'vault hint' vault
report 'vault change-passphrase' vault --passphrase-file words --new-passphrase-file lockout
report 'vault migrate' vault --passphrase-file lockout
report 'vault prune' vault --older-than 1ms --yes --passphrase-file lockout
report 'vault lock' vault
report 'vault forget' vault

"${token[@]}" new token | report 'verifier add-token' --db db --account a
"${token[@]}" touch token | report 'verifier check-otp' --db db
enclave enroll request -k guarded | enclave verifier challenge --db db --roots "$EK_ROOTS" --account a |
  enclave enroll respond -k guarded --audience u "${passcode[@]}" | report 'verifier accept' --db db --audience u
enclave request sign -k guarded --audience u words "${passcode[@]}" >signed
report 'verifier check' --db db --audience u signed
failure verifier check --db db --audience u signed
PYTHONPATH=$repository/Tests/Support:$repository/Tests/Support/scenarios \
  /usr/bin/python3 -B "$repository/Tests/Integration/CommandTests/scenarios/parts/passkey_responses.py"
site=(--db bank.db --rp bank.example --origin https://bank.example)
report 'verifier passkey register' "${site[@]}" --account customer-7 made.json
report 'verifier passkey check' "${site[@]}" login.json
report 'verifier passkey begin' --db bank.db --rp bank.example --account customer-7
report 'verifier passkey begin' --db bank.db --rp bank.example --account customer-7 --login
report 'verifier list' --db bank.db
report 'verifier list' --db db
{ cat "$EK_ROOTS" && printf '\x30\x81\x01\x00'; } >flawed-roots
enclave enroll request -k guarded >asked
report 'verifier challenge' --db db --roots flawed-roots --account a asked
openssl ca -gencrl -crldays 1 -keyfile ca.key -cert ca.pem -config <(printf '[ca]\ndefault_ca = ca\ndatabase = /dev/null\ndefault_md = default\n') >crl.pem
report 'verifier challenge' --db db --roots "$EK_ROOTS" --crl crl.pem --account a asked
enclave verifier list --db db --json | jq -r '.[][].id' | while read -r id; do report 'verifier revoke' --db db "$id"; done
report 'verifier list' --db db
report 'verifier admit' --db db --endorsement-key rsa2048
report 'verifier copy' --db db --to moved
enclave key create issuing
report 'verifier authority' -k issuing
"${token[@]}" new other | enclave verifier add-token --db bank.db --account customer-7
enclave enroll request -k k | enclave verifier challenge --db bank.db --roots "$EK_ROOTS" --account customer-7 |
  enclave enroll respond -k k --audience u | enclave verifier accept --db bank.db --audience u --json >enrolled
report 'verifier jwks' --db bank.db
report 'verifier list' --db bank.db --limit 1
report 'verifier revoke' --db bank.db --account customer-7
report 'verifier revoke' --db bank.db --endorsement "$(jq -r .endorsementKey enrolled)"
report 'verifier list' --db bank.db
report 'verifier rewind' --db db --allow-replays
sqlite3 db "update records set value = x'00' where key like 'token/%'"
report 'verifier list' --db db

report selftest --yes 2>/dev/null
report 'passcode remove' --yes "${passcode[@]}"
report 'secret export' -o export --backup-password-file words
report 'secret delete' --service s --account plain
report 'secret import' export --backup-password-file words
report 'simulator stop'
