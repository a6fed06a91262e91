#!/usr/bin/env bash
# high-range.sh KIND ALGORITHM: a chip with only that certificate enrols, and tpm2-tools opens our credential for it.
member() { jq -r ".$1"' | . + "==="[:(4 - length % 4) % 4]' "$2" | basenc -d --base64url; }
tool() {
  "tpm2_$1" "${@:2}" >/dev/null
  tpm2_flushcontext -t
}

enrol k alice
sign k | check | cmp - message
refuses 3 'no endorsement certificate for P-256' -- request k --endorsement-key p256
enrol k alice --endorsement-key "$1"
no_leftovers

tool createek -G "$2" -c ek -u ek.pub
member endorsementKey k.request | cmp - ek.pub
tool createprimary -C o -G ecc256:ecdsa-sha256:null -c ak \
  -a 'fixedtpm|fixedparent|sensitivedataorigin|userwithauth|restricted|sign'
tool readpublic -c ak -o ak.pub
jq --arg ak "$(base64url ak.pub)" '.attestationKey = $ak' k.request | challenge --account alice >c
{
  printf '\xba\xdc\xc0\xde\0\0\0\1'
  member credential c
  member seed c
} >blob
tool activatecredential -c ak -C ek -i blob -o secret
jq --argjson id "$(jq .id c)" '.id = $id' k.response >guessed
jq --arg secret "$(base64url secret)" '.secret = $secret' guessed >activated
# The certification is by another attestation key, which the verifier sees only once the secret is right.
rejects wrong-tpm accept guessed
rejects bad-certification accept activated
