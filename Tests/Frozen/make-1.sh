#!/usr/bin/env bash
# Fills the current folder with one of everything that release 1 stores, around a simulator whose state is among it.
# FrozenStoreTests runs this, with a presence service. None of its keys or passwords is a secret.
set -euo pipefail
repository=$(realpath -- "$(dirname "${BASH_SOURCE[0]}")/../..")

state=$ENCLAVE_HOME/simulator/tpm
authority=$(mktemp -d)
mkdir -p "$state" given messages
cp "$repository"/swtpm-config/* "$authority"
(cd "$authority" && swtpm_setup --tpm2 --tpmstate . --config swtpm_setup.conf --create-ek-cert --lock-nvram >log)
cp "$authority/tpm2-00.permall" "$state"
cat "$authority"/ca/{swtpm-localca-rootca-cert,issuercert}.pem >given/roots.pem
rm -rf -- "$authority"

# Both are spelled with a combining accent, so that normalisation is frozen too.
printf 'se\xcc\x81same\n' >given/passcode
printf 'pa\xcc\x80ssword\n' >given/password
echo 'six words for a backup' >given/backup-password
echo 'the first passphrase' >given/old-passphrase
echo 'the second passphrase' >given/passphrase
echo 'Meet at noon' >given/message
secrets=(--passcode-file given/passcode --password-file given/password)

enclave setup --lockout-password-out given/lockout-password
enclave passcode set --passcode-file given/passcode
while read -r name flags; do
  read -ra rules <<<"$flags"
  enclave key create "$name" "${rules[@]}"
  enclave key public "$name" >"messages/$name.pub"
  enclave encrypt -k "$name" given/message >"messages/$name.ecies"
done <<'KEYS'
plain
passcode --require passcode
password --require password --password-file given/password
presence --require user-presence
biometry --require biometry
current-set --require biometry-current-set
both --require passcode,biometry
either --require passcode,biometry --any
first-unlock --accessible after-first-unlock
unlocked --accessible when-unlocked
pcrs --pcrs 7,16
everything --require passcode,password --accessible when-passcode-set --pcrs 7 --password-file given/password
KEYS
enclave age identity -k plain -o age-identity
age -r "$(enclave key public plain --format age)" -o messages/plain.age given/message

# Three chunks, so that their numbering is frozen too.
seq 25000 | enclave wallet create wallet.age --require passcode --recovery-out given/recovery-key "${secrets[@]:0:2}"
enclave wallet create armored-wallet.age given/message --require none --no-recovery --armor
enclave wallet backup wallet.age -o backup.age --backup-password-file given/backup-password "${secrets[@]}"

printf 'token\0\xff' | enclave secret set --service api --account ci --label 'Déjà vu'
printf hunter2 | enclave secret set --service mail --account me --group home --require passcode
printf local | enclave secret set --service device --account id --accessible when-unlocked --this-device-only
enclave secret export -o secrets.age --backup-password-file given/backup-password "${secrets[@]}"

enclave vault init vault --passphrase-file given/old-passphrase
enclave vault unlock vault --passphrase-file given/old-passphrase
first=$(echo 'first draft' | enclave vault put vault diary --json | jq -r .id)
echo 'second draft' | enclave vault put vault diary
base=$(echo 'base' | enclave vault put vault disputed --json | jq -r .id)
for side in left right; do echo "$side" | enclave vault put vault disputed --base "$base"; done
echo 'gone' | enclave vault put vault deleted
enclave vault delete vault deleted
enclave vault change-passphrase vault --passphrase-file given/old-passphrase --new-passphrase-file given/passphrase \
  --hint 'the second'
echo 'after the change' | enclave vault put vault later --passphrase-file given/passphrase
enclave vault remember vault --require passcode --passphrase-file given/passphrase
echo "$first" >given/first-revision

verifier() { enclave verifier --db registry.sqlite "$@"; }
token() { /usr/bin/python3 -B "$repository/Examples/enrollment/soft_token.py" "$@"; }
challenge() { enclave enroll request -k "$1" | verifier challenge --roots given/roots.pem --account customer; }
token new token.json | verifier add-token --account customer
for name in spent fresh; do token touch token.json >"messages/$name.otp"; done
rm token.json
verifier check-otp messages/spent.otp
for name in everything unlocked; do
  challenge "$name" | enclave enroll respond -k "$name" --audience frozen "${secrets[@]}" |
    verifier accept --audience frozen --for 36500d >"given/$name.id"
done
verifier revoke "$(<given/unlocked.id)"
challenge plain >messages/open-challenge.json
for name in seen unseen; do
  enclave request sign -k everything --audience frozen given/message "${secrets[@]}" >"messages/$name.jws"
done
verifier check --audience frozen messages/seen.jws
date -u '+%F %T' >given/time

enclave simulator stop
find "$state" -mindepth 1 ! -name tpm2-00.permall ! -name manufactured -delete
