#!/usr/bin/env bash
# On a TPM with an endorsement certificate, the self-test attests a key too.
enclave selftest --json 2>/dev/null >report
jq -r '[.steps[].result] | unique[]' report | is ok
jq -r '.commands[].name' report | has ActivateCredential Certify
