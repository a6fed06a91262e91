#!/usr/bin/env bash
# A certificate is read as Intel's service gives it, and as text.
# TPM: online
cp issuer.pem roots.pem
served=$(basenc -w0 --base64url ek.der)
printf '{"pubhash":"AAAA%%3D","certificate":"%s"}' "${served//=/%3D}" >intel
jq . intel >indented
basenc --base64 ek.der >bare
cat issuer.pem ek.der >mixed
for file in intel indented bare mixed; do
  request k --endorsement-certificate "$file" >k.request
  jq -j .endorsementCertificate k.request | cmp - <(base64url ek.der)
  challenge --account alice k.request
done
echo '{"error":"not found"}' >refusal
refuses 10 JSON -- request k --endorsement-certificate refusal
