#!/usr/bin/env bash
# A public key that cannot be used is refused, with its file's name and the reason.
keys k other
printf '04%0128d' 1 >off-curve
cat k.pub other.pub >several
for curve in secp384r1 secp256k1; do
  openssl ecparam -name "$curve" -genkey -noout | openssl pkey -pubout >"$curve.pub"
done
unusable() {
  local file=$1 reason=$2
  refuses 10 "$file" "$reason" -- enclave agree -k k --public-key "$file" --raw
  refuses 10 "$reason" -- enclave encrypt --public-key "$file" message
}
unusable off-curve 'not a point'
unusable secp384r1.pub 'not on P-256'
unusable secp256k1.pub 'not on P-256'
unusable several 'several keys'
unusable message 'not a public key'
refuses 10 k.pub 'not a P-256 signature' -- enclave verify -k k --signature k.pub message
