#!/usr/bin/env bash
# tpm2-tools activates the credential that our verifier makes.
# TPM: its own
member() { jq -r ".$1"' | . + "==="[:(4 - length % 4) % 4]' "$2" | basenc -d --base64url; }
tool() {
  "tpm2_$1" "${@:2}" >/dev/null
  tpm2_flushcontext -t
}

# activate KIND ALGORITHM
activate() {
  tool createek -G "$2" -c ek
  tool createak -C ek -G ecc -g sha256 -s ecdsa -c ak -u ak.pub
  tpm2_flushcontext -l
  request k --endorsement-key "$1" >ours
  jq --arg ak "$(base64url ak.pub)" '.attestationKey = $ak' ours | challenge --account a >c
  {
    printf '\xba\xdc\xc0\xde\0\0\0\1'
    member credential c
    member seed c
  } >blob
  tpm2_startauthsession --policy-session -S session
  tpm2_policysecret -S session -c e >/dev/null
  tool activatecredential -c ak -C ek -i blob -o secret -P session:session
  tpm2_flushcontext session
  challenge --account a ours | respond k | jq --argjson id "$(jq .id c)" '.id = $id' >guessed
  jq --arg secret "$(base64url secret)" '.secret = $secret' guessed >activated
  # The certification is by another attestation key, which the verifier sees only once the secret is right.
  rejects wrong-tpm accept guessed
  rejects bad-certification accept activated
}
activate rsa2048 rsa
activate p256 ecc
