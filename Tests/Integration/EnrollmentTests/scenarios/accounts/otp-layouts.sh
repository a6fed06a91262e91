#!/usr/bin/env bash
# An OTP is the same OTP under every keyboard layout, and only the token that made it is spent.
export LC_ALL=C.UTF-8
tokens alice {1..30}
enrol k alice
under() { sed "y/cbdefghijklnrtuv/$1/" "$2"; }
count=0
for letters in jxe.uidchtnbpygk cbsftdhuneikpglv dzsftgmuneikpblv mvhrtgyuneokwbfc cbedtgyrniopfkuv äzaleosgnrtbcwhp \
  "xkipe,cdtsr'oèv." cbdefghıjklnrtuv vçeğaütnkmlzıorc сивуапршолдткегм ψβδεφγηιξκλνρτθω; do
  for typed in "$letters" "${letters^^}"; do
    count=$((count + 1))
    under "$typed" "alice.$count" | verifier check-otp | is alice
    rejects otp-replayed verifier check-otp "alice.$count"
  done
done
under jxe.uidchtnbpygk alice.30 >dvorak
sign k --otp-file dvorak | check --require-otp

# Without d or r, what Colemak types is modhex too, and starts with another token's public id.
peer yubikey bob {1..600}
sed -i 's/,[a-z]*,/,cceeff,/' bob.csv
verifier add-token --account bob bob.csv
peer yubikey carol 1
sed -i 's/,[a-z]*,/,ccfftt,/' carol.csv
verifier add-token --account carol carol.csv
ambiguous=()
for n in {1..600}; do
  otp=$(<"bob.$n")
  if [[ ${otp:12} != *[dr]* ]]; then ambiguous+=("cceeff${otp:12}"); fi
done
colemak() { under cbsftdhuneikpglv - <<<"${ambiguous[$1]}" >typed; }
colemak 0
rejects otp-wrong-account verifier check-otp --account carol typed
verifier check-otp typed | is bob
rejects otp-replayed verifier check-otp typed
echo "ccfftt$(cut -c13- carol.1)" | verifier check-otp | is carol

# The device cannot tell which reading is real, so the server does, and remembers which token vouched.
colemak 1
enclave key create second
request second --otp-file typed | challenge | respond second >response
verifier revoke cceeff
rejects otp-token-revoked accept response
