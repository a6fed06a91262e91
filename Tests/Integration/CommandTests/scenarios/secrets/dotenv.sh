#!/usr/bin/env bash
# A .env file becomes a service's items, which a program then gets as its variables.
cat >clean <<'END'
# A comment
PLAIN=two words  # and a comment
export URL = 'postgres://me:p$ss#1@db/app'
EMPTY=

QUOTED="say \"café\"\\ # too"
KEY="first\nsecond\n"
LINES='one
two'
PRICE=5$
END
# shellcheck disable=SC2016
shown() { enclave secret exec --service "$1" -- sh -c 'printf "[%s]" "$PLAIN" "$URL" "${EMPTY?}" "$QUOTED" "$KEY" "$LINES" "$PRICE"; echo'; }
# shellcheck disable=SC2016
expected=('[two words][postgres://me:p$ss#1@db/app][][say "café"\ # too][first' second '][one' 'two][5$]')
sed 's/$/\r/' clean >crlf
{ printf '\xef\xbb\xbf' && head -c -1 clean; } >marked
for form in clean crlf marked; do
  enclave secret import --dotenv "$form" --service "$form" --json | jq .imported | is 7
  shown "$form" | is "${expected[@]}"
done
enclave secret get clean/PLAIN | has 'two words'
refuses 2 'SERVICE/ACCOUNT' -- enclave secret get clean
refuses 2 'cannot be used together' -- enclave secret get clean/PLAIN --service clean

refuses 4 --force -- enclave secret import --dotenv - --service clean <<<$'NEW=1\nPLAIN=other'
refuses 3 -- enclave secret get clean/NEW
echo sesame >right
enclave passcode set --passcode-file right
enclave secret import --dotenv - --service guarded --require passcode <<<A=1
enclave secret import --dotenv - --service guarded --force <<<A=2
refuses 125 passcode -- enclave secret exec --service guarded -- true
enclave secret exec --service guarded --passcode-file right -- printenv A | is 2

# shellcheck disable=SC2016,SC1003
for line in 'B=$hunter2' 'B="${hunter2}"' 'B=hunter2#x' 'B=hunter2\n' 'B="hunter2\t"' 'B="hunter2' "B='hunter2' x" "B='hunter2\\'" \
  'B=`hunter2`' 'B="x`hunter2`"' 'B=hunter2 C=1' hunter2 '1B=hunter2' 'B: hunter2' A=hunter2 $'B=hunter2\rC=1'; do
  ends_with 10 enclave secret import --dotenv - --service bad <<<$'A=1\n'"$line" >refusal
  has 'ine 2' <refusal
  fails grep hunter2 refusal
done
iconv -t UTF-16 clean | refuses 10 UTF-16 -- enclave secret import --dotenv - --service bad
refuses 10 'no variable' -- enclave secret import --dotenv /dev/null --service bad
refuses 125 'has no secret' -- enclave secret exec --service bad -- true
enclave secret set --service clean --account 'not a name' message
refuses 125 'not a name' -- enclave secret exec --service clean -- true
