#!/usr/bin/env bash
# A lock closes secrets and wallets too, whatever has become of the home's record of its passcode.
echo sesame >right
echo barley >other
item=(--service api --account ci)
enclave passcode set --passcode-file right
enclave secret set "${item[@]}" --accessible when-unlocked message
enclave wallet create w message --require none --accessible when-unlocked --no-recovery
record=$ENCLAVE_HOME/passcode.pem
cp "$record" record

lose() { rm "$record"; }
damage() { echo damaged >"$record"; }
replace() { lose && enclave passcode set --passcode-file other; }
for mishap in lose damage replace; do
  cp record "$record"
  enclave unlock --passcode-file right
  cp -r "$ENCLAVE_RUNTIME_DIR" "stolen-$mishap"
  "$mishap"
  enclave status --json | jq .lockInDoubt | is true
  enclave lock --json | jq .revoked | is true
  enclave status --json | jq .lockInDoubt | is false
  refuses 6 -- enclave secret get "${item[@]}"
  ENCLAVE_RUNTIME_DIR=$PWD/stolen-$mishap refuses 6 -- enclave wallet open w
done
