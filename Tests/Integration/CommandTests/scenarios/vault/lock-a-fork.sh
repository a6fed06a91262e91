#!/usr/bin/env bash
# A vault with too many passphrases in force to open is still locked and forgotten.
echo one >one
enclave vault init v --passphrase-file one
enclave vault remember v --passphrase-file one --require none
enclave vault unlock v
cp -r v sound

# A record with another check value is well formed, and so is another side.
record=$(echo v/records/*)
for side in {10..26}; do
  { head -c -4 "$record" && printf 'xx%s' "$side"; } >side
  mv side "v/records/$(sha256sum side | cut -c1-64).record"
done
refuses 10 'over 16' -- enclave vault list v

enclave vault forget v --json | jq .forgotten | is true
refuses 6 passphrase -- enclave vault list sound
