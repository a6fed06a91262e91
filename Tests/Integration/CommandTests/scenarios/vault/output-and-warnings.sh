#!/usr/bin/env bash
# No output in clear lands in the vault, no secret is ignored, and a program hears every warning.
echo one >one
enclave vault init v --passphrase-file one
enclave vault unlock v --passphrase-file one
enclave vault put v n message

ln -s v link
refuses 2 'inside the vault' -- enclave vault list v -o v/names
refuses 2 'inside the vault' -- enclave vault history v n -o link/dates
refuses 2 'inside the vault' -- enclave vault put v n message --json -o v/notes/report
refuses 2 'inside the vault' -- sh -c 'enclave vault get v n >v/plain'
is_empty <v/plain
(cd v && enclave vault get . n -o -) | is hello

refuses 2 --password-file -- enclave vault init w --passphrase-file one --password-file one
refuses 2 --password-file -- enclave vault put v n message --password-file one
enclave vault remember v --passphrase-file one --require password --password-file one
enclave vault put v n message --password-file one
enclave vault unlock v --password-file one

enclave vault put v n /dev/null --json | jq -r '.warnings[].message' | has 'now empty'
enclave vault put v n message
echo | enclave vault put v n --json | jq -r '.warnings[].message' | has 'now empty'
enclave vault put v n message --json | jq -c .warnings | is '[]'

echo >"v/records/$(printf '%064d' 0).record"
enclave vault history v n --json | jq -r '.warnings[].message' | has 'out of sight'
enclave vault get v n --json 2>errors | is hello
jq -r '.warnings[].message' errors | has 'out of sight'
ends_with 10 enclave vault get v other --json | jq -c keys | is '["error","warnings"]'
