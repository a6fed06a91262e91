#!/usr/bin/env bash
# `vault lock` and `vault forget` do so or fail, whatever has become of the records.
echo one >one
enclave vault init v --passphrase-file one
enclave vault put v n message --passphrase-file one
cp -r v sound
record=$(echo v/records/*)
restore() { rm -rf v && cp -r sound v; }
open_it() {
  enclave vault remember v --passphrase-file one --require none
  enclave vault unlock v
}
is_closed() { restore && refuses 6 passphrase -- enclave vault get v n; }

open_it
echo damage >"$record"
refuses 10 "${record#v/}" -- enclave vault forget v
is_closed

open_it
rm "$record"
refuses 3 'may hold another key' -- enclave vault forget v
is_closed

enclave vault unlock v --passphrase-file one
rm -r v
refuses 3 'no vault' -- enclave vault lock v --passphrase-file absent
is_closed

# The newer of two records is lost, and nothing in the folder names it.
echo two >two
enclave vault change-passphrase v --passphrase-file one --new-passphrase-file two
enclave vault remember v --passphrase-file two --require none
enclave vault unlock v
mv v changed
restore
enclave vault forget v --json | jq -r '.warnings[].message' | has "$ENCLAVE_HOME/vaults"
echo damage >"v/records/$(printf '%064d' 0).record"
refuses 10 'cannot be told' -- enclave vault forget v
rm "$ENCLAVE_HOME"/vaults/*
refuses 6 passphrase -- enclave vault get changed n
