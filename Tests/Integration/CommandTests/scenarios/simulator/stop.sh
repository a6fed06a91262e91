#!/usr/bin/env bash
# The home's simulator has keys of its own, and keeps them across a stop.
keys other
trap 'enclave simulator stop' EXIT
enclave simulator stop --json | is '{"stopped":false}'
real=$ENCLAVE_TPM
ENCLAVE_TPM=simulator
enclave key create k
enclave encrypt -k k message -o box
enclave simulator stop --json | is '{"stopped":true}'
enclave key list | cut -d' ' -f1 | is k
enclave simulator stop --json | is '{"stopped":false}'
enclave decrypt -k k box | is hello
ENCLAVE_TPM=$real enclave key list | cut -d' ' -f1 | is other
