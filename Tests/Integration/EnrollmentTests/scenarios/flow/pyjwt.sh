#!/usr/bin/env bash
# PyJWT verifies a signed request, and sees in it what our verifier does.
tokens alice 1
enrol k alice
enclave key public k >k.pub
sign k --otp-file alice.1 >signed
peer signed_requests verify signed k.pub >seen
check --json --require-otp signed >checked
jq -r .kid seen | cmp - k.id
jq -r .otp seen | cmp - alice.1
jq -c '[.jti, .kid]' seen | is "$(jq -c '[.request, .enrollment]' checked)"
jq -c '[.alg, .typ, .version, .aud, .payload]' seen |
  is '["ES256","enclave-request+jws",1,"https://bank.example","pay 10\n"]'
jq -c '[.account, .otp, .payload]' checked | is '["alice",true,"cGF5IDEwCg=="]'
