#!/usr/bin/env bash
# --force spares each kind of file that holds a key or a password, wherever a copy of it lies.
with_passcode
echo 'six words' >words
enclave setup --lockout-password-out lockout
tr -d '\n' <lockout >bare-lockout
printf '%s\n' "$(<lockout)" >ended-lockout
enclave age identity -k plain -o identity
enclave secret set --service s --account a message
enclave vault init notes --passphrase-file words
enclave vault remember notes --passphrase-file words --require none
enclave wallet create w message --require none --no-recovery --armor
iconv -t UTF-16 w >wide-wallet
head -n 3 w >cut-wallet
cp "$ENCLAVE_HOME"/{keychain.sqlite,passcode.pem} .
cp "$ENCLAVE_HOME"/vaults/*.key remembered
cp "$(find "$REPOSITORY/Tests/Frozen/1" -path '*/attestation/*.pem' -print -quit)" attestation
enclave --tpm simulator status >/dev/null
enclave simulator stop
cp "$ENCLAVE_HOME/simulator/tpm/tpm2-00.permall" state
{ printf '\1' && head -c 32 /dev/urandom; } >body
cat body <(openssl dgst -sha256 -binary body) >service-key
cp keychain.sqlite cut-off
"$PYTHON" -c 'import os, sqlite3
database = sqlite3.connect("cut-off")
database.execute("PRAGMA synchronous = OFF")
database.execute("DELETE FROM items")
os._exit(0)'

while read -r file kind; do
  cp "$file" before
  refuses 4 "$kind" -- enclave sign -k plain message -o "$file" --force
  refuses 4 "$kind" -- enclave secret get --service s --account a -o "$file" --force
  refuses 4 "$kind" -- enclave secret export --backup-password-file words -o "$file" --force
  cmp "$file" before
done <<'END'
bare-lockout lockout password
ended-lockout lockout password
identity age identity
keychain.sqlite a keychain
cut-off-journal journal
passcode.pem passcode
attestation attestation key
remembered part of a vault
state software TPM
service-key presence service
wide-wallet a wallet
cut-wallet a wallet
END
for place in keychain.sqlite-journal attestation/new.pem; do
  refuses 2 'leads into' -- enclave sign -k plain message -o "$ENCLAVE_HOME/$place" --force
done

# Writing the same again loses nothing.
enclave age identity -k plain -o identity --force
refuses 4 'age identity' -- enclave age identity -k each -o identity --force
enclave secret set --service s --account hex bare-lockout
enclave secret get --service s --account hex -o bare-lockout --force

# A token of that shape can be rotated.
openssl rand -hex 16 | tee rotated | enclave secret set --service s --account hex
enclave secret get --service s --account hex -o bare-lockout --force
cmp rotated bare-lockout
