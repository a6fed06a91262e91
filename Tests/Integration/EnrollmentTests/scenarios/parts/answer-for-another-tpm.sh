#!/usr/bin/env bash
# answer-for-another-tpm.sh FOLDER: this TPM cannot answer for the certificate in another machine's model.request.
cp "$1"/{model.request,roots.pem} .
peer client "$ENCLAVE_TPM" requests model.request
challenge --account alice honest.request >honest.challenge
peer client "$ENCLAVE_TPM" answer honest "$AUDIENCE" >response 2>log
has 'did not activate' <log
rejects wrong-tpm accept response
