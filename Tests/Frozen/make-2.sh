#!/usr/bin/env bash
# Fills the current folder with one of everything that release 2 added, around a simulator whose state is among it.
# FrozenStoreTests runs this. None of its keys or passwords is a secret.
# registry.sql is added afterwards: `pg_dump --inserts` of a `verifier copy` of the registry, less the schema's name.
set -Eeuo pipefail
# shellcheck source=Tests/Support/scenarios/library.sh
source "$(realpath -- "$(dirname "${BASH_SOURCE[0]}")/../Support/scenarios/library.sh")"
trap 'jobs -p | xargs -r kill' EXIT

# `auto` would take this machine's TPM if it had one.
fails compgen -G '/sys/class/tpm/*'
state=$ENCLAVE_HOME/simulator/tpm
authority=$(mktemp -d)
mkdir -p "$state" given messages user
cp "$REPOSITORY"/swtpm-config/* "$authority"
(cd "$authority" && swtpm_setup --tpm2 --tpmstate . --config swtpm_setup.conf --create-ek-cert --lock-nvram >log)
cp "$authority/tpm2-00.permall" "$state"
cat "$authority"/ca/{swtpm-localca-rootca-cert,issuercert}.pem >given/roots.pem
rm -rf -- "$authority"

printf 'se\xcc\x81same\n' >given/passcode
printf 'pa\xcc\x80ssword\n' >given/password
echo 'six words for a backup' >given/backup-password
echo 'a passphrase' >given/passphrase
echo 'Meet at noon' >given/message
echo 4711 >given/pin
echo 'a token in software' >given/token-seed
openssl rand -hex 32 >given/registry-key
passcode=(--passcode-file given/passcode)
password=(--password-file given/password)

enclave key create plain --tpm auto
enclave passcode set "${passcode[@]}"
enclave login enable "${passcode[@]}"
jq -c '.home = "HOME"' user/.config/enclave/login >given/login
rm -r user

enclave verifier authority -k plain --name Frozen >given/chain.pem
enclave key certificate plain given/chain.pem

enclave key create rotated
enclave encrypt -k rotated given/message >messages/earlier.ecies
enclave key rotate rotated

openssl genpkey -algorithm EC -pkeyopt group:P-256 -out given/group.key
wrap() { enclave key wrap --private-key given/group.key --request "$@"; }
enclave key import-request >messages/request.pem
wrap messages/request.pem >messages/wrapped.pem
enclave key import imported messages/wrapped.pem
enclave key import-request --require passcode,password | wrap - --require passcode,password "${password[@]}" |
  enclave key import imported-guarded -

export ENCLAVE_BOOT_SIGNATURES=$PWD/given/signatures.json
enclave key public plain >given/fleet.pub
enclave boot sign -k plain --pcrs 7 -o given/signatures.json
enclave boot approve --pcrs 7 "${passcode[@]}"
enclave key create signed --boot-key given/fleet.pub
enclave key create signed-guarded --boot-key given/fleet.pub --require password "${password[@]}"
enclave key create approved --boot-approved
for name in rotated imported imported-guarded signed signed-guarded approved; do
  enclave key public "$name" >"messages/$name.pub"
  enclave encrypt -k "$name" given/message >"messages/$name.ecies"
done

plug_same_token given/token-seed given/pin

enclave wallet create locked.age given/message --require password --second-lock --no-recovery "${password[@]}"
enclave key create spare --home elsewhere
with_token enclave wallet create ways.age given/message --require none --recovery-out given/recovery-key \
  --recovery-security-key --pin-file given/pin --recovery-recipient "$(enclave key public spare --home elsewhere --format age)"
enclave simulator stop --home elsewhere

printf token | enclave secret set --service api --account ci
enclave secret collection work --label Work --default
serve agent
"$PYTHON" -B "$REPOSITORY/Tests/Frozen/client-2.py" fill
enclave secret export -o secrets.age --backup-password-file given/backup-password

enclave vault init vault --passphrase-file given/passphrase
enclave vault unlock vault --passphrase-file given/passphrase
for draft in first second third; do echo "$draft" | enclave vault put vault diary; done
enclave vault prune vault --older-than 1ms --yes

verifier() { with_token clocked enclave verifier --db registry.sqlite --registry-key given/registry-key "$@"; }
challenge() { verifier challenge --roots given/roots.pem "$@"; }
otp_token() { "$PYTHON" -B "$REPOSITORY/Examples/enrollment/soft_token.py" "$@"; }
site=(--rp bank.example --account customer)
otp_token new token.json | verifier add-token --account customer
for name in spent fresh; do otp_token touch token.json >"messages/$name.otp"; done
verifier check-otp messages/spent.otp
verifier admit --endorsement-key rsa2048
verifier revoke --endorsement "$(printf '%064d' 7)"
rm token/pin
register() { verifier passkey begin "${site[@]}" | security_key register token/socket https://bank.example "$@"; }
with_token register >messages/open-passkey.json
with_token register -r >messages/passkey.json
verifier passkey register "${site[@]}" --origin https://bank.example messages/passkey.json
enclave enroll request -k approved | challenge --account customer | enclave enroll respond -k approved --audience frozen |
  verifier accept --audience frozen --for 36500d
# An hour later the first request is forgotten, and only a span of time keeps it out.
CLOCK=-1h clocked enclave request sign -k approved --audience frozen given/message >messages/forgotten.jws
CLOCK=-1h verifier check --audience frozen messages/forgotten.jws
with_token enclave enroll request -k plain --passkey bank.example | challenge >messages/open-challenge.json
with_token enclave request sign -k approved --audience frozen --passkey bank.example given/message >messages/approved.jws
enclave request sign -k approved --audience frozen given/message | verifier check --audience frozen
date -u '+%F %T' >given/time

enclave simulator stop
rm -r agent.* elsewhere token token.json token_sockets.so usb messages/passkey.json
find "$state" -mindepth 1 ! -name tpm2-00.permall ! -name manufactured -delete
