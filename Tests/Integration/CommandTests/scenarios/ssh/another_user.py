"""The agent turns another user away, whatever the modes allow."""

# Needs: root

import os

from agent_client import connect, wait_for_log
from scenario import shell

shell("keys a; start_agent")
os.chmod(".", 0o711)
os.chmod("agent.sock", 0o666)
os.seteuid(65534)
assert connect().recv(1) == b""
os.seteuid(0)
wait_for_log("user 65534 was turned away")
