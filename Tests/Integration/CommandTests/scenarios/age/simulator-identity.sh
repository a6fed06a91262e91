#!/usr/bin/env bash
# The identity of a simulator's key finds its own home.
# Needs: age 1.3
own() { enclave --tpm simulator --home own "$@"; }
trap 'own simulator stop' EXIT
own key create k
own age identity -k k -o k.id
age -r "$(own key public k --format age)" message | age -d -i k.id | is hello
