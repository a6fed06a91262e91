#!/usr/bin/env bash
# Any of a wallet's ways rescues it, and an update encrypts only to those that the device key signed.
# Needs: age 1.3
elsewhere() { env ENCLAVE_TPM=simulator ENCLAVE_HOME="$PWD/second-machine" "$@"; }
trap 'elsewhere enclave simulator stop' EXIT
elsewhere enclave key create spare
elsewhere enclave age identity -k spare -o spare.id
tagged=$(elsewhere enclave key public spare --format age)
age-keygen -o own.key 2>/dev/null
own=$(age-keygen -y own.key)

enclave wallet create plain message --require none --recovery-recipient "$own" --recovery-recipient "$own"
sed -n 2p plain | is '-> enclave-ecies-v1'
enclave wallet create w message --require none --recovery-out new.key --recovery-recipient "$own" \
  --recovery-recipient "$tagged" 2>&1 | has forge
sed -n 2p w | is '-> enclave-ecies-v2'

echo 'the next seed' | enclave wallet update w
enclave wallet show w --json | jq -c .recovery | is '["recovery-key","recovery-key","age-plugin"]'
for key in own.key new.key spare.id; do elsewhere age -d -i "$key" w | is 'the next seed'; done
enclave wallet restore w rescued --recovery-file own.key --require none 2>&1 | has 'only the way of rescue that was used'
enclave wallet show rescued --json | jq -c .recovery | is '["recovery-key"]'

# One rescuer knows the file key, and so can plant a stanza under a good MAC.
"$PYTHON" -B "$REPOSITORY/Tests/Integration/CommandTests/scenarios/parts/plant_stanza.py" w own.key
enclave wallet show w --json | jq '.recovery | length' | is 4
enclave wallet update w message
enclave wallet show w --json | jq '.recovery | length' | is 3

enclave wallet rekey w --recovery-recipient "$tagged" 2>/dev/null
refuses 2 'age -d' -- enclave wallet check w --recovery-file own.key
keys here
refuses 2 'this very TPM' -- enclave wallet rekey w --recovery-recipient "$(enclave key public here --format age)"
refuses 10 age1tag1 -- enclave wallet rekey w --recovery-recipient "${tagged%?}"
refuses 2 'cannot be used together' -- enclave wallet rekey w --recovery-recipient "$own" --no-recovery
mapfile -t many < <(yes -- "--recovery-recipient=$own" | head -n 17)
refuses 2 'at most 16' -- enclave wallet rekey w "${many[@]}"
sed 's/enclave-ecies-v2/enclave-ecies-v3/' w >newer
refuses 10 'later release' -- enclave wallet open newer
