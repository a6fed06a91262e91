#!/usr/bin/env bash
# A client with no TPM and no home does all that the agent offers, and gets what it would get by itself.
with_passcode
echo 'legal winner' >seed
enclave wallet create w seed --recovery-out recovery --require passcode --passcode-file right
answering right
serve a

through a key list | diff - <(enclave key list)
through a key public each --format ssh | diff - <(enclave key public each --format ssh)
through a key show each | diff - <(enclave key show each | grep -v '^File:')
through a key show each --json | diff - <(enclave key show each --json | jq -c '.file = null')
enclave key public plain --agent a.sock | diff - plain.pub

for key in plain unlocked first each; do
  through a sign -k "$key" message >sig
  openssl dgst -sha256 -verify <(enclave key public "$key") -signature sig message
  through a verify -k "$key" --signature sig message
done
was_asked 1
through a sign -k plain --hash sha512 message >sig
openssl dgst -sha512 -verify plain.pub -signature sig message
seq 20 | through a sign -k each --lines >signatures
was_asked 1
has 'also lets this program sign with this key for 5 minutes' <last-asked
sed -n 17p signatures | base64 -d >sig
printf 17 | openssl dgst -sha256 -verify <(enclave key public each) -signature sig

echo '{"sub":"me"}' | through a jwt -k plain >token
"$PYTHON" -c 'import jwt; print(jwt.decode(open("token").read().strip(), open("plain.pub").read(), ["ES256"])["sub"])' | is me
through a csr -k plain --subject /CN=me | openssl req -verify -noout 2>&1 | has 'verify OK'
through a request sign -k plain --audience https://bank.example message | cut -d. -f2 | is "$(base64url message)"

through a encrypt -k plain message | through a decrypt -k plain | cmp - message
openssl ecparam -name prime256v1 -genkey -out peer.key
openssl pkey -in peer.key -pubout -out peer.pub
through a agree -k plain --public-key peer.pub --raw | cmp - <(openssl pkeyutl -derive -inkey peer.key -peerkey plain.pub)
through a wallet open w --reason 'To pay' | cmp - seed
was_asked 1
has 'which says "To pay"' <last-asked

head -c 1048576 /dev/urandom >large
through a secret set --service s --account large --label Large --this-device-only large
enclave secret get --service s --account large | cmp - large
through a secret get --service s --account large | cmp - large
for account in one two; do echo "$account" | through a secret set --service s --account "$account" --require passcode; done
through a secret list --json | diff - <(enclave secret list --json)
through a secret exec A=s/one B=s/two -- printenv A B | is one two
was_asked 1
refuses 1 'other rules' -- through a secret get --service s --account one --require none
refuses 10 'left alone' -- through a secret set --service s --account one /dev/null
through a secret delete --service s --account one
refuses 3 'no secret "s/one"' -- through a secret get --service s --account one
refuses 3 'no key named "absent"' -- through a sign -k absent message

# The other commands, and a TPM or home that is named, pass the agent over.
: >a.log
ENCLAVE_AGENT=$PWD/nowhere enclave key create other
ENCLAVE_AGENT=$PWD/nowhere enclave sign -k other --home "$ENCLAVE_HOME" message >sig
ENCLAVE_AGENT=$PWD/a.sock enclave simulator exec -- enclave key list | is_empty
refuses 2 '--home cannot be used through an agent' -- enclave key list --agent a.sock --home .
refuses 2 '--passcode-file cannot' -- through a sign -k each --passcode-file right message
refuses 6 'let this request prompt' -- through a sign -k each --no-prompt message
was_asked 0
