#!/usr/bin/env bash
# What needs only the public half of the key k, with `sig` from it. The last steps have no home either.
enclave verify -k k --signature sig message
enclave encrypt -k k message -o box
enclave key public k | cmp - k.pub
enclave key list | grep ^k
enclave key show k
unset HOME ENCLAVE_HOME
export ENCLAVE_TPM=nonsense
enclave verify --public-key k.pub --signature sig message
enclave encrypt --public-key k.pub message
