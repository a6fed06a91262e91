"""A device on the bus that answers with a session of its own gets nothing proved into it, and costs no try."""

import subprocess

from bus import POLICY_SECRET, START_SESSION, relay, run
from harness.messages import message
from scenario import shell

shell("with_passcode")
POLICY_SESSION, NULL = 0x03, bytes.fromhex("40000007")
OWN_SESSION = message(
    START_SESSION, NULL + NULL + b"\0\x20" + bytes(32) + bytes.fromhex("0000010010000b")
)
GET_RANDOM = 0x17B


def swap(exchange):
    """The handle and the nonce are those of the device's session."""
    answer = exchange.forward()
    return exchange.forward(OWN_SESSION) if answer[10] == POLICY_SESSION else answer


def swap_handle_alone(exchange):
    """The check of the session is passed on to the real one, so that only the proof meets the device's."""
    if exchange.code == START_SESSION:
        answer = exchange.forward()
        if answer[10] != POLICY_SESSION:
            return answer
        handles[:] = [exchange.forward(OWN_SESSION)[10:14], answer[10:14]]
        return answer[:10] + handles[0] + answer[14:]
    if exchange.code == GET_RANDOM:
        return exchange.forward(exchange.command.replace(*handles, 1))
    return exchange.forward()


handles = []
for command in (
    "sign -k each message",
    "sign -k unlocked message",
    "unlock",
):
    for action, code in ((swap, START_SESSION), (swap_handle_alone, None)):
        with relay(action, code) as bus:
            result = run(f"{command} --passcode-file right")
        assert result.returncode != 0 and result.stdout == b"", (command, result)
        proofs = [item for item in bus.exchanges if item.code == POLICY_SECRET]
        assert all(item.answer[6:10] != bytes(4) for item in proofs), command
        assert bus.has_struck and (action is swap_handle_alone or not proofs)
        subprocess.run(["tpm2_flushcontext", "-l"], check=True)
        shell("enclave unlock --passcode-file right")
assert shell("tpm_property LOCKOUT_COUNTER") == b"0\n"
