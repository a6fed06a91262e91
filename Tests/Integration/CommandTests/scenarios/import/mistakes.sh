#!/usr/bin/env bash
# A slip neither loses the key that is wrapped, nor passes for protection.
openssl genpkey -algorithm EC -pkeyopt group:P-256 -out group.key
cp group.key before
enclave key import-request --pcrs 4 -o request
wrap=(enclave key wrap --request request --private-key group.key)
refuses 4 -- "${wrap[@]}" -o group.key --force
cmp group.key before
refuses 12 'another usage' -- "${wrap[@]}" --usage agree
"${wrap[@]}" --usage sign,agree -o wrapped
refuses 2 'rules of its request' -- enclave key import group wrapped --password-file message
extend 4 update
enclave key import group wrapped 2>&1 | has 'cannot be used yet'

# However its lines end, it is the same key.
sed 's/$/\r/' group.key >crlf.key
tr '\n' '\r' <group.key >cr.key
for ending in crlf cr; do
  enclave key wrap --request request --private-key $ending.key -o $ending.wrapped
  enclave key import $ending $ending.wrapped
  enclave key public $ending | cmp - <(openssl pkey -in group.key -pubout)
done

openssl req -x509 -newkey rsa:2048 -nodes -keyout vendor.key -subj /CN=vendor -out vendor.crt
openssl x509 -in vendor.crt -noout -pubkey >vendor.pem
for form in crt pem; do
  ENCLAVE_BOOT_SIGNATURES=none enclave key create $form --boot-key vendor.$form --json | jq -r .boot >$form.boot
done
grep -qE '[0-9a-f]{64}' pem.boot
cmp crt.boot pem.boot

# Its successor would have this home's passcode, and its earlier keys another.
echo 'first words' >first
echo 'other words' >other
enclave --home far passcode set --passcode-file first
enclave --home far key create theirs --require passcode
enclave passcode set --passcode-file other
enclave key adopt theirs far/keys/theirs.pem
refuses 2 "not this home's" -- enclave key rotate theirs
