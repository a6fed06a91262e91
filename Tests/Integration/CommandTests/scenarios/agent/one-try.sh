#!/usr/bin/env bash
# However often clients ask, one wrong secret costs one try, from a file or from a prompt that keeps giving it.
with_passcode
enclave key create second --require passcode
serve file --passcode-file wrong
refuses 5 'passcode is wrong' '2 tries are left' -- through file sign -k each message
for key in each second; do refuses 5 'not tried again' -- through file sign -k "$key" message; done
tpm_property LOCKOUT_COUNTER | is 1

answering wrong
serve asking --reuse 1h
refuses 5 'passcode is wrong' -- through asking sign -k each message
for key in each second each; do refuses 5 'not tried again' -- through asking sign -k "$key" message; done
tpm_property LOCKOUT_COUNTER | is 2
cp right answer
through asking sign -k each message >sig

# The agent's own passcode serves its key, and leaves the home locked for all others.
serve knowing -k unlocked --passcode-file right
enclave lock
through knowing sign -k unlocked message >sig
refuses 6 'locked' -- enclave sign -k unlocked --no-prompt message
