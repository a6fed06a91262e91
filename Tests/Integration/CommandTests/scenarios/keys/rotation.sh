#!/usr/bin/env bash
# Earlier keys decrypt and verify until they are retired, here and through a confined agent.
keys k
enclave encrypt -k k message -o first.box
enclave sign -k k message -o first.sig
first=$(enclave key show k --json | jq -r .thumbprint)
enclave key rotate k
enclave encrypt -k k message -o second.box
enclave key rotate k
signs k
fails openssl dgst -sha256 -verify k.pub -signature sig message
enclave verify -k k --signature first.sig message --json | jq -r .thumbprint | is "$first"
enclave key public k --format jwks | jq -r '.keys[].kid' >kids
is "$(enclave key show k --json | jq -r '.thumbprint, .earlier[]')" <kids
echo {} | enclave jwt -k k >token
enclave key public k --format jwks >keys.json
"$PYTHON" -c 'import jwt; t = open("token").read().strip()
jwt.decode(t, jwt.PyJWKSet.from_json(open("keys.json").read())[jwt.get_unverified_header(t)["kid"]].key, ["ES256"])'

serve a -k k
for box in first.box second.box; do
  enclave decrypt -k k $box | cmp - message
  through a decrypt -k k $box | cmp - message
done
refuses 2 --yes -- enclave key retire k
refuses 3 -- enclave key retire k --yes --thumbprint="$(head -n 1 kids)"
enclave key retire k --yes --thumbprint="$first"
refuses 1 -- enclave decrypt -k k first.box
refuses 1 -- enclave verify -k k --signature first.sig message
enclave decrypt -k k second.box | cmp - message
enclave key retire k --yes --json | jq '.retired | length' | is 1
# With no earlier key, release 1 reads it again.
sed -n '/BEGIN ENCLAVE/,$p' "$(key_file k)" | grep -v - | base64 -d | od -An -N1 -tx1 | is ' 01'

for _ in 1 2 3 4; do enclave key rotate k & rotations+=($!); done
wait "${rotations[@]}"
enclave key show k --json | jq '.earlier | length' | is 4

# All of a key's generations have one password, which is asked for once.
echo sesame >right
echo barley >wrong
enclave key create guarded --require password --password-file right
enclave encrypt -k guarded message -o box
refuses 2 'would not need one' -- enclave key rotate k --password-file right
refuses 5 -- enclave key rotate guarded --password-file wrong
answering right
enclave key rotate guarded
was_asked 1
enclave decrypt -k guarded box | cmp - message
was_asked 1

for created in true false; do enclave key create once --if-missing --json | jq .created | is $created; done
for deleted in true false; do enclave key delete once --yes --if-present --json | jq .deleted | is $deleted; done
refuses 3 -- enclave key delete once --yes
