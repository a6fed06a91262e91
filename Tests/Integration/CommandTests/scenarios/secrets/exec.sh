#!/usr/bin/env bash
# `secret exec` puts secrets in the environment, asks once, and keeps its own failures apart from the program's.
# shellcheck disable=SC2016
with_passcode
printf '#!/bin/sh\necho >> asked; echo sesame\n' >ask
chmod +x ask
printf 'one\r\n' | enclave secret set --service a/b --account 'c%d' --group g --require passcode
printf '\xff $HOME\n\n' | enclave secret set --service api --account ci --group g --require passcode
B=old ENCLAVE_ASKPASS=./ask enclave secret exec A=a%2Fb/c%25d B=api/ci --group g -- \
  sh -c 'printf "%s|%s|%s|\n" "$A" "$B" "$1"' sh --json | tr '\377' F | is 'one|F $HOME' '|--json|'
wc -l <asked | is 1

printf 'a\0' | enclave secret set --service nul --account x
enclave secret set --service api --account ci message
refuses 42 -- enclave secret exec A=api/ci -- sh -c 'exit 42'
refuses 125 NUL -- enclave secret exec A=nul/x -- true
refuses 125 'no secret' -- enclave secret exec A=no/such -- true
refuses 127 no-such-program -- enclave secret exec A=api/ci -- no-such-program
refuses 126 message -- enclave secret exec A=api/ci -- ./message
refuses 125 VAR= -- enclave secret exec 1A=api/ci -- true
refuses 125 CMD -- enclave secret exec A=api/ci
# A secret that is typed in place of its name is not repeated.
ends_with 125 enclave secret exec A=hunter2 -- true >errors
has VAR= <errors
fails grep hunter2 errors
