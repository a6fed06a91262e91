#!/usr/bin/env bash
# One key in two TPMs decrypts the same message, and never crosses a bus in clear.
on() { ENCLAVE_TPM=simulator ENCLAVE_HOME=$PWD/$1 enclave "${@:2}"; }
trap 'on second simulator stop; on third simulator stop' EXIT
wrap() { ENCLAVE_TPM=device:/dev/null enclave key wrap --private-key group.key --request "$@"; }
openssl ecparam -genkey -name prime256v1 -out group.key
openssl pkey -in group.key -pubout -out group.pub
enclave encrypt --public-key group.pub message -o box

with_passcode
enclave key import-request --require passcode,password --usage agree -o first.request
refuses 6 password -- wrap first.request
refuses 12 'other rules' -- wrap first.request --require none
wrap first.request --password-file new --require passcode,password -o first.wrapped
ENCLAVE_TPM=pcap:$ENCLAVE_TPM TCTI_PCAP_FILE=bus.pcap enclave key import group first.wrapped
scalar=$(openssl asn1parse -in <(openssl ec -in group.key 2>/dev/null) | grep -m1 'OCTET STRING' | cut -d: -f4)
basenc -w0 --base16 bus.pcap | has "$(openssl pkey -pubin -in group.pub -outform der | tail -c 32 | basenc --base16)"
fails grep -q "$scalar" <(basenc -w0 --base16 bus.pcap)
enclave decrypt -k group box --passcode-file right --password-file new | cmp - message
refuses 6 passcode -- enclave decrypt -k group box --password-file new
refuses 5 -- enclave decrypt -k group box --passcode-file right --password-file wrong
refuses 2 -- enclave sign -k group message
refuses 4 -- enclave key import group first.wrapped
refuses 2 imported -- enclave key rotate group
enclave key show group --json | jq -c '[.imported, .generatedInTPM, .nonExportable]' | is '[true,false,true]'
enclave key show group | has imported

on second key import-request | wrap - | tee second.wrapped | on second key import group -
on second decrypt -k group box | cmp - message
on second sign -k group message | openssl dgst -sha256 -verify group.pub -signature /dev/stdin message
for file in first second; do refuses 9 'another TPM' -- on third key import group $file.wrapped; done

openssl genpkey -algorithm ed25519 -out group.key
refuses 10 P-256 -- wrap first.request
openssl genpkey -algorithm EC -pkeyopt group:P-256 -aes128 -pass pass:secret -out group.key
refuses 10 encrypted -- wrap first.request
refuses 10 'WRAPPED KEY' -- enclave key import other first.request
no_leftovers
