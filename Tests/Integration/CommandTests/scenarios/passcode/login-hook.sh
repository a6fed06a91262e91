#!/usr/bin/env bash
# What the PAM module runs: it needs no variable but HOME, and sends a refused password once.
hook() { env -u ENCLAVE_TPM -u ENCLAVE_HOME enclave __login "$1"; }
state() { enclave status --json | jq -c '[.login, .loginProblem, .unlocked]'; }
with_passcode
enclave lock
printf sesame | hook unlock
state | is '[false,null,false]'

refuses 5 -- enclave login enable --passcode-file wrong
enclave login enable --passcode-file right 2>&1 | has offline 'Encrypt the disk'
enclave lock
printf sesame | hook unlock
signs unlocked
printf 'sesame\0wheat and rye' | hook change
signs each --passcode-file new

enclave lock
for _ in 1 2 3; do printf sesame | refuses 5 'refused the login password' 'login enable' -- hook unlock; done
tpm_property LOCKOUT_COUNTER | is 2
state | is '[true,"refused",false]'
enclave doctor | has 'refused the login password'

enclave login enable --passcode-file new
hook reset
printf other | refuses 5 'root reset' -- hook unlock
tpm_property LOCKOUT_COUNTER | is 2
state | is '[true,"reset",true]'

cp ~/.config/enclave/login kept
echo '{"version":2}' >~/.config/enclave/login
refuses 10 'version 2' -- enclave login disable
cp kept ~/.config/enclave/login
enclave login disable
state | is '[false,null,true]'
