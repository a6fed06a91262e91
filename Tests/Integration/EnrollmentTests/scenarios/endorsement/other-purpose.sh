#!/usr/bin/env bash
# A certificate of the endorsement key that is for another purpose is refused.
# TPM: online
openssl x509 -in ek.pem -noout -pubkey >ek.pub
openssl req -x509 -newkey ec -pkeyopt group:P-256 -nodes -keyout ca.key -out roots.pem -subj /CN=maker
request_with() {
  openssl x509 -new -force_pubkey ek.pub -subj /CN=ek -CA roots.pem -CAkey ca.key -extfile <(echo "$1") >c
  request k --endorsement-certificate c >k.request
}
for other in basicConstraints=CA:true keyUsage=digitalSignature extendedKeyUsage=serverAuth; do
  request_with "$other"
  rejects wrong-certificate challenge --account alice k.request
done
request_with extendedKeyUsage=2.23.133.8.1
challenge --account alice k.request
