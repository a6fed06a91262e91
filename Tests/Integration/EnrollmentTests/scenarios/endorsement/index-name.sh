#!/usr/bin/env bash
# An index that is named with SHA-384 is read in a session, whose HMAC covers that Name.
# TPM: sha384-index
echo 'the owner' >owner
tpm2_changeauth -c o 'the owner'
refuses 6 'owner password' -- request k
request k --owner-password-file owner | jq -j .endorsementCertificate | cmp - <(base64url ek.der)
