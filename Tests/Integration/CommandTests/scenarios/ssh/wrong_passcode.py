"""A wrong passcode in a file costs one try, however many ask."""

from agent_client import FAILURE, connect, reply, signing, string, wait_for_log
from scenario import enclave, shell

shell("with_passcode; start_agent --passcode-file wrong")
clients, request = [connect() for _ in range(5)], string(signing("each"))
for client in clients:
    client.sendall(request)
assert all(reply(client) == FAILURE for client in clients)
enclave("key", "create", "second", "--require", "passcode")
clients[0].sendall(string(signing("second")))
assert reply(clients[0]) == FAILURE
assert shell("tpm_property LOCKOUT_COUNTER") == b"1\n"
wait_for_log("not tried again")
