#!/usr/bin/env bash
# Enrollment proves a boot authority beside the other rules, and an imported key does not enrol.
# TPM: its own
export ENCLAVE_BOOT_SIGNATURES=$PWD/signatures.json
with_passcode
keys fleet stranger
enclave boot sign -k fleet --pcrs 7 -o signatures.json
enclave boot approve --pcrs 7 --passcode-file right 2>/dev/null
enclave key create signed --boot-key fleet.pub --require passcode,password --password-file new
enclave key create approved --boot-approved

request signed | challenge --account alice | respond signed --passcode-file right --password-file new |
  accept --require passcode,password --json | jq -r .boot | is "$(jq -r '.sha256[0].pkfp' signatures.json)"
request approved | challenge --account alice | respond approved | accept --json | jq -c '[.boot, .requires]' | is '["approved",[]]'

enclave key create other --boot-key stranger.pub 2>/dev/null
request other | jq --argjson claim "$(request signed)" '.accessControl.boot = $claim.accessControl.boot' >forged
rejects policy-mismatch challenge --account alice forged

openssl genpkey -algorithm EC -pkeyopt group:P-256 -out group.key
enclave key import-request | enclave key wrap --request - --private-key group.key | enclave key import group -
request group >asked
rejects key-not-confined challenge --account alice asked
