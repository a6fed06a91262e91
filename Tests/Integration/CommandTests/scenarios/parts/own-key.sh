#!/usr/bin/env bash
# own-key.sh N: makes the key kN, signs into sigN, and prints N by way of encrypting it.
enclave key create "k$1" --timeout 100s
enclave sign -k "k$1" message -o "sig$1" --timeout 100s
echo "$1" | enclave encrypt -k "k$1" | enclave decrypt -k "k$1" --timeout 100s
