#!/usr/bin/env bash
# Operands in the wrong place lose nothing and show no secret, and the wrong file does not pass for a wallet's backup.
# shellcheck disable=SC2094 # Reading the wallet that is written is one of the slips.
with_wallet
cp seed plain
sha256sum w plain >sums
refuses 4 'comes first' -- enclave wallet create plain w --require none --no-recovery --force
refuses 2 'the wallet itself' -- enclave wallet update w <w
refuses 2 'the wallet itself' -- enclave wallet update w - <w
sha256sum --check sums
enclave wallet create outer w --require none --no-recovery
enclave wallet create outer w --require none --no-recovery --force
enclave wallet open outer | cmp - w

keys k
echo 'six words' >phrase
enclave vault init notes --passphrase-file phrase
for command in 'wallet update w' 'wallet create new --require none --no-recovery' 'secret set --service s --account a' \
  'vault put notes note --passphrase-file phrase' 'encrypt -k k'; do
  read -ra words <<<"$command"
  ends_with 3 enclave "${words[@]}" 'abandon ability' >errors
  has 'not the secret itself' <errors
  fails grep abandon errors
done

enclave secret set --service s --account a seed
enclave secret export -o export --backup-password-file phrase
enclave wallet check export --backup-password-file phrase 2>&1 | has "keychain's export"
