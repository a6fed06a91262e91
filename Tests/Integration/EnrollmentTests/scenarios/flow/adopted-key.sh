#!/usr/bin/env bash
# A key from another tool enrols.
# TPM: zero-padded
openssl genpkey -provider tpm2 -algorithm EC -pkeyopt group:P-256 -out theirs.pem
enclave key adopt theirs theirs.pem
enrol theirs alice
sign theirs | check | cmp - message
