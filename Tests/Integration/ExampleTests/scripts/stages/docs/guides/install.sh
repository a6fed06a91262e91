# shellcheck shell=bash
# The TPM has an owner password, without which no parent can be stored.

printf hunter2 >owner-password
tpm2_changeauth -c o file:owner-password
enclave key create first && status=0 || status=$?
test "$status" = 6

before_trying_your_tpm() { tpm2_changeauth -c o -p file:owner-password; }
after_trying_your_tpm() { tpm2_changeauth -c o file:owner-password; }
