#!/usr/bin/env bash
# A chain is stored only beside the key that it is for, and comes back with that key's certificate first.
keys k other
openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -keyout ca.key -subj /CN=ca -out ca.pem
enclave csr -k k --subject /CN=me | openssl x509 -req -CA ca.pem -CAkey ca.key -out leaf.pem
cat leaf.pem ca.pem >chain.pem
refuses 3 'no certificate' -- enclave key certificate k
refuses 3 'no key named' -- enclave key certificate absent chain.pem
refuses 1 'nothing was stored' -- enclave key certificate other chain.pem

openssl x509 -in leaf.pem -outform der | cat ca.pem - ca.pem >mixed
sed 's/$/\r/' chain.pem | iconv -t utf-16 >windows
for file in chain.pem mixed windows; do
  enclave key certificate k "$file"
  enclave key certificate k | diff - chain.pem
done
sed '$d' chain.pem >cut.pem
refuses 10 'Certificate 2' -- enclave key certificate k cut.pem
refuses 10 'no certificate' -- enclave key certificate k message
for number in {1..16}; do openssl req -x509 -key ca.key -subj "/CN=$number"; done | cat leaf.pem - >bundle
refuses 10 'up to 16' -- enclave key certificate k bundle

stored=$ENCLAVE_HOME/keys/k.chain
openssl verify -CAfile ca.pem "$stored"
serve a
through a key certificate k | diff - chain.pem
refuses 2 'through an agent' -- through a key certificate k chain.pem

cp "$stored" saved
sed -i '1s/1$/2/' "$stored"
refuses 10 'later release' -- enclave key certificate k
refuses 10 'later release' -- enclave key certificate k chain.pem
head -1 "$stored" | has 'version 2'
head -c 200 saved >"$stored"
refuses 10 'damaged' -- through a key certificate k
enclave key certificate k - <chain.pem

enclave key delete k --yes
fails test -e "$stored"
enclave key create k
cp saved "$stored"
refuses 3 'no certificate' -- enclave key certificate k
