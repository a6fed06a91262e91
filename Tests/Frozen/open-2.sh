#!/usr/bin/env bash
# Opens everything in a copy of the folder `2`, which must be the current one. Like that folder, it only ever grows.
set -Eeuo pipefail
# shellcheck source=Tests/Support/scenarios/library.sh
source "$(realpath -- "$(dirname "${BASH_SOURCE[0]}")/../Support/scenarios/library.sh")"
trap 'jobs -p | xargs -r kill' EXIT
export ENCLAVE_BOOT_SIGNATURES=$PWD/given/signatures.json
passcode=(--passcode-file given/passcode)
secrets=("${passcode[@]}" --password-file given/password)

for public in messages/*.pub; do
  name=$(basename "$public" .pub)
  enclave decrypt -k "$name" "messages/$name.ecies" "${secrets[@]}" | cmp - given/message
  enclave sign -k "$name" given/message "${secrets[@]}" >signature
  openssl dgst -sha256 -verify "$public" -signature signature given/message | is 'Verified OK'
done
enclave key list --json | jq 'map(select(.error == null)) | length' | is 7
# With a TPM, `auto` would look at it before it refused.
if ! compgen -G '/sys/class/tpm/*'; then enclave key public plain --tpm auto 2>/dev/null | cmp - given/fleet.pub; fi
enclave decrypt -k rotated messages/earlier.ecies | cmp - given/message
enclave key certificate plain | cmp - given/chain.pem
enclave key import again messages/wrapped.pem >/dev/null
enclave key wrap --request messages/request.pem --private-key given/group.key | enclave key import anew - >/dev/null
for name in again anew; do enclave decrypt -k "$name" messages/imported.ecies | cmp - given/message; done

mkdir -p user/.config/enclave
jq --arg home "$ENCLAVE_HOME" '.home = $home' given/login >user/.config/enclave/login
enclave status --json | jq .login | is true

enclave wallet open locked.age "${secrets[@]}" | cmp - given/message
enclave wallet open ways.age | cmp - given/message
plug_same_token given/token-seed given/pin
with_token enclave wallet restore ways.age by-token.age --security-key \
  --pin-file given/pin --require none >/dev/null
enclave wallet restore ways.age by-key.age --recovery-file given/recovery-key --require none >/dev/null
enclave wallet update ways.age given/message >/dev/null
enclave wallet show ways.age --json | jq -c '.recovery | sort' | is '["age-plugin","recovery-key","security-key"]'
for wallet in by-token.age by-key.age; do enclave wallet open "$wallet" | cmp - given/message; done

client() { "$PYTHON" -B "$REPOSITORY/Tests/Frozen/client-2.py" "$1"; }
answering given/passcode
serve agent
client read
client converse
enclave secret collection work --json | jq -c '[.label, .default]' | is '["Work",true]'
rm "$ENCLAVE_HOME/simulator/keychain.sqlite"
enclave secret import secrets.age --backup-password-file given/backup-password >/dev/null
client read-export

enclave vault unlock vault --passphrase-file given/passphrase >/dev/null
enclave vault get vault diary | is third
enclave vault history vault diary --json | jq '.revisions | length' | is 1
enclave vault list vault --json | jq -c '[.notes[].conflict, .problems]' | is '[false,[]]'

verifier() {
  faketime --exclude-monotonic "$then UTC" enclave verifier --db registry.sqlite --registry-key given/registry-key "$@"
}
then=$(<given/time)
verifier list --json | jq -c '[.enrollments[].boot, .passkeys[].account, .endorsements[].endorsementKey[-2:], .unreadable]' |
  is '["approved","customer","07",[]]'
rejects otp-replayed verifier check-otp messages/spent.otp
verifier check-otp messages/fresh.otp | is customer
verifier check --audience frozen --require-second-factor messages/approved.jws | cmp - given/message
verifier passkey register --rp bank.example --origin https://bank.example --account customer messages/open-passkey.json >/dev/null
enclave enroll respond -k plain --audience frozen messages/open-challenge.json | verifier accept --audience frozen --json |
  jq -r .account | is customer
sqlite3 registry.sqlite "select count(*) from records where key like 'spans/%'" | is 1
then=$(date -u -d "$then UTC - 1 hour" '+%F %T')
refuses 1 forgotten -- verifier check --audience frozen messages/forgotten.jws
verifier revoke --endorsement "$(printf '%064d' 7)" --json 2>/dev/null | jq .revoked | is true

echo 'All open.'
