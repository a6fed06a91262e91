#!/usr/bin/env bash
# challenge-for-another-tpm.sh FOLDER: our client says so when a challenge is for the TPM of another's k.request.
cp "$1"/{k.request,roots.pem} .
request k | jq --slurpfile theirs k.request '. + ($theirs[0] | {endorsementKey, endorsementCertificate})' >mixed
challenge --account alice mixed >c
refuses 9 TPM -- respond k c
no_leftovers
