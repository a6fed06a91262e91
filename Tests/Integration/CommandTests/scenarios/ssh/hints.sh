#!/usr/bin/env bash
# The agent's hints name what an agent can do, and no terminal.
with_passcode
enclave key create guarded --require password --password-file new
enclave lock
unset ENCLAVE_ASKPASS SSH_ASKPASS ENCLAVE_NO_PROMPT

# hint KEY FLAG...: what an agent with these flags advises when it is asked for the key.
hint() {
  enclave ssh-agent --socket agent.sock "${@:2}" 2>agent.log &
  SSH_AUTH_SOCK=agent.sock eventually ssh-add -l &>/dev/null
  fails agent_signs "$1" 2>/dev/null
  kill $!
  wait $!
  fails grep terminal agent.log
  grep '^hint: ' agent.log
}

hint each | has 'Restart the agent' ENCLAVE_ASKPASS SSH_ASKPASS --passcode-file
hint guarded | has 'Restart the agent' ENCLAVE_ASKPASS --password-file
hint unlocked | has 'enclave unlock' ENCLAVE_ASKPASS
hint each --no-prompt | has ENCLAVE_ASKPASS 'without --no-prompt'
