"""The agent serves only the keys that are named."""

from agent_client import FAILURE, ask, connect, signing, wait_for_log
from scenario import shell

shell("keys a b c; start_agent -k c -k a -k c")
assert shell("SSH_AUTH_SOCK=agent.sock ssh-add -L | cut -d' ' -f3") == b"c\na\n"
assert ask(connect(), signing("b")) == FAILURE
wait_for_log("does not serve")
shell("refuses 3 'no key named' -- enclave ssh-agent --socket other -k absent")
