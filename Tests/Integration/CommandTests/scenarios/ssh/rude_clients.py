"""The agent survives oversized messages, hang-ups and idle clients."""

from agent_client import LIST, ask, connect, signing, string, wait_for_log
from scenario import shell

shell("keys a; start_agent")
for length in [(256 << 10) + 1, 0xFFFFFFFF]:
    client = connect()
    client.sendall(length.to_bytes(4, "big"))
    assert client.recv(1) == b""
whole = string(signing("a"))
for length in [0, 2, 9, len(whole)]:
    with connect() as client:
        client.sendall(whole[:length])
idle = [connect() for _ in range(300)]
assert ask(connect(), signing("a"))[0] == 14
assert idle[0].recv(1) == b"" and ask(idle[-1], LIST)[0] == 12
wait_for_log("limit of 256 KiB")
