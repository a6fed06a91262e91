#!/usr/bin/env bash
# A new passcode or password that nobody could type draws a warning, which names the cause and not the secret.
printf 'caf\xc3\xa9 au lait\r\n' >typed
enclave passcode set --passcode-file typed --json | jq .typable | is true
while IFS='|' read -r saved cause; do
  printf '%b' "$saved" >saved
  enclave passcode change --passcode-file typed --new-passcode-file saved 2>warning
  has 'Nobody could type the new passcode' "$cause" <warning
  fails grep -q lait warning
  enclave passcode change --passcode-file saved --new-passcode-file typed 2>&1 | is_empty
done <<'FORMS'
caf\xe9 au lait\r\n|not in UTF-8
au lait\n  \n|more than one line
au\xc2\xa0lait|no-break space
au lait\xe2\x80\x8b|invisible
au \x1blait|control character
FORMS
enclave passcode change --passcode-file typed --new-passcode-file saved --json | jq .typable | is false
enclave key create k --require password --password-file saved 2>&1 | has 'Nobody could type the new password'
enclave vault init notes --passphrase-file saved 2>&1 | has 'Nobody could type the new passphrase'
enclave secret export -o backup --backup-password-file saved 2>&1 | has 'Nobody could type the new backup'

# A keychain that cannot be read does not stand in the way of starting again.
echo damaged >"$ENCLAVE_HOME/keychain.sqlite"
enclave passcode remove --yes 2>&1 | has 'not named'
