#!/usr/bin/env bash
# The self-test says what it will write, spends no try, leaves only a parent, and names nothing of this machine.
stored() { tpm2_getcap handles-nv-index && tpm2_getcap handles-persistent; }
not_ok() { jq -r '.steps[] | select(.result != "ok") | "\(.name): \(.skipped)"'; }

echo n | fails script -qec 'enclave selftest' transcript
has 'three small NV indices' 'store a parent key' <transcript
stored | is_empty

enclave selftest >report 2>notice
has 'three small NV indices' <notice
has 'lock and unlock' ECDH_ZGen PolicySigned 'Median ms' <report
fails grep -Fe "$PWD" -e "$ENCLAVE_HOME" -e "${ENCLAVE_TPM#*=}" -e / -e 0x81 report
stored | is '- 0x81000001'
find "$ENCLAVE_HOME" -mindepth 1 | is_empty
find "$ENCLAVE_RUNTIME_DIR" -mindepth 1 | is_empty
no_leftovers

# The user's own passcode and unlock are not touched.
with_passcode
stored >before
enclave selftest --json 2>/dev/null | not_ok | is 'attestation: the TPM holds no endorsement certificate'
stored | diff before -
signs unlocked
tpm_property LOCKOUT_COUNTER | is 0

tpm2_changeauth -c owner secret
enclave selftest --json 2>/dev/null | not_ok | has 'set a passcode: it needs the owner password' 'biometry: no passcode'
enclave selftest --json --owner-password-file <(echo secret) 2>/dev/null | not_ok | wc -l | is 1
stored | diff before -

for _ in 1 2 3; do refuses 5 -- enclave unlock --passcode-file wrong; done
enclave selftest --json 2>/dev/null | not_ok | has 'password: the TPM is locked out'
