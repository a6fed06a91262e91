#!/usr/bin/env bash
# On another TPM, the wallet w is restored with its recovery key, and the backup b with its password.
enclave passcode set --passcode-file right
enclave wallet restore w w --force --recovery-file recovery --passcode-file right
enclave wallet restore b new --backup-password-file words --recovery-out next --passcode-file right
for wallet in w new; do enclave wallet open "$wallet" --passcode-file right | cmp - seed; done
age -d -i recovery w | cmp - seed
age -d -i next new | cmp - seed
