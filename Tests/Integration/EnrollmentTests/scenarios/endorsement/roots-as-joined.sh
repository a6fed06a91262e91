#!/usr/bin/env bash
# Roots may be PEM and DER in any order. What cannot be read among them is named, and the rest still count.
# TPM: zero-padded
request k >k.request
mv roots.pem root.pem
openssl req -x509 -newkey ec -pkeyopt group:P-256 -nodes -keyout ca.key -out other.pem -subj /CN=other
for name in root other; do openssl x509 -in $name.pem -outform der -out $name.der; done
echo '# Société 2030' >comment
sed 3d other.pem >short.pem
sed '3s/./!/' other.pem >garbled.pem
head -n 3 other.pem >endless.pem
tail -n +2 other.pem >headless.pem
head -c 100 other.der >short.der
printf '\x30\x81\x80%0128d' 0 >wrong.der

# reads SKIPPED FILE...
reads() {
  cat "${@:2}" >roots.pem
  challenge --account alice k.request 2>warnings >/dev/null
  { grep -c 'warning: Certificate . in the roots' warnings || true; } | is "$1"
  challenge --account alice k.request --json 2>warnings >c
  is_empty <warnings
  jq '.skippedRoots | length' c | is "$1"
}
reads 0 other.pem root.der
reads 0 root.der other.pem
reads 0 other.der comment root.der comment other.pem
reads 0 ca.key other.der root.pem
for bad in short.pem garbled.pem endless.pem headless.pem wrong.der; do
  reads 1 $bad root.pem
  reads 1 $bad root.der
  reads 1 root.der $bad
done
reads 1 short.der root.pem
reads 2 short.pem root.pem wrong.der
jq -r '.skippedRoots[1]' c | has 'Certificate 3'
respond k c | accept

sed 3d root.pem | cat other.pem - >roots.pem
ends_with 1 challenge --account alice k.request --json | jq -r .error.message | has 'Certificate 2 in the roots'

# A signed archive holds its signer's certificate, which is no root.
printf 'MSCF\3\1' | cat other.pem - root.der >roots.pem
rejects unknown-root challenge --account alice k.request
