#!/usr/bin/env bash
# Every form of an OTP is the same OTP.
tokens alice {0..8}
enrol k alice
# spends COUNTER FORMAT [upper]: that OTP, in this form, is taken, and is then spent.
spends() {
  local otp
  otp=$(<"alice.$1")
  if [[ ${3-} == upper ]]; then otp=${otp^^}; fi
  printf %b "${2/OTP/$otp}" | verifier check-otp
  rejects otp-replayed verifier check-otp "alice.$1"
}
spends 0 OTP
spends 1 'OTP\r\n'
spends 2 ' OTP \n\n'
spends 3 'OTP\n' upper
spends 4 'https://my.yubico.com/yk/#OTP\n'
spends 5 'https://my.yubico.com/neo/OTP\n'
spends 6 'https://bank.example/login?otp=OTP\n' upper

tapped() { echo "https://my.yubico.com/yk/#$(tr '[:lower:]' '[:upper:]' <"alice.$1")" >url; }
tapped 7
sign k --otp-file url | check --require-otp
tapped 8
request k --otp-file url | challenge --account alice
