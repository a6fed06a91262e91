#!/usr/bin/env bash
# The agent lists the signing keys as they are now.
keys a gone
start_agent
ssh-add -L | grep ' gone$'
enclave key delete gone -y
enclave key create b
enclave key create c --usage agree
echo damaged >"$(key_file bad)"
listed() { echo "$(enclave key public "$1" --format ssh | cut -d' ' -f1,2) $1"; }
ssh-add -L | is "$(listed a)" "$(listed b)"
agent_signs b
stat -c %a agent.sock | is 600
has bad.pem <agent.log
