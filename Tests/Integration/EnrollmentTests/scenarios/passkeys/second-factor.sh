#!/usr/bin/env bash
# A plugged-in token vouches for one key, and approves one request.
make_token alice
make_token bob
site=bank.example
register() {
  verifier passkey begin --rp $site --account "$1" | security_key register "$1/socket" "https://$site" "${@:2}" >"$1.json"
  verifier passkey register --rp $site --origin "https://$site" --account "$1" "$1.json" >"$1.id"
}
register alice -r
register bob
bobs=--credential=$(jq -r .id bob.json)
keys laptop desktop

plug alice
request laptop --passkey $site >laptop.request
request desktop >desktop.request
rejects not-vouched challenge desktop.request
jq --slurpfile from laptop.request '.passkey = $from[0].passkey' desktop.request >moved
rejects wrong-challenge challenge moved
rejects passkey-wrong-account challenge --account bob laptop.request
rejects user-not-verified challenge --require-verification laptop.request
CLOCK=+11m rejects challenge-expired challenge laptop.request
challenge laptop.request | respond laptop | accept --json | jq -r .account | is alice
rejects challenge-used challenge laptop.request
refuses 3 'no such passkey' -- request laptop --passkey other.example

sign laptop >bare
rejects second-factor-missing check --require-second-factor bare
sign laptop --passkey $site >signed
rejects otp-missing check --require-otp signed
rejects user-not-verified check --require-verification signed
check --require-second-factor signed --json | jq -c '[.account, .passkey, .otp]' | is '["alice",true,false]'
rejects replayed check signed

# The key itself signs another payload, under a header that the token approved.
sign laptop --passkey $site >signed
printf '%s.%s' "$(cut -d. -f1 signed)" "$(echo 'pay it all' | base64url)" >body
echo "$(<body).$(enclave sign -k laptop --format raw body | base64url)" >swapped
rejects wrong-challenge check swapped
check signed | cmp - message

echo 4711 | tee alice/pin >pin
sign laptop --passkey $site --pin-file pin | check --require-verification | cmp - message
refuses 1 'not the right one' -- sign laptop --passkey $site "$bobs"
plug alice bob
sign laptop --passkey $site "$bobs" >signed
rejects passkey-wrong-account check signed

# It vouches for a second key, as an OTP does not. Revoking it ends what it has left open.
plug alice
request desktop --passkey $site --pin-file pin | challenge --require-verification | respond desktop >response
verifier revoke "$(<alice.id)"
rejects revoked accept response
verifier list | grep ^passkey | tr -s ' ' | cut -d' ' -f3,6 | is 'revoked alice' 'active bob'
