"""Stands between the command and swtpm, and spoils one exchange."""

import contextlib
import os
import socket
import threading

from swtpm import HEADER, receive

RETRY = bytes.fromhex("8001 0000000a 00000922")
START_AUTH_SESSION = "command 0x176"


class Relay:
    def __init__(self, path, tpm):
        self.tpm = tpm
        self.stalled = []
        self.busy = threading.Lock()
        self.arm(None)
        os.symlink(tpm.path + ".ctrl", f"{path}.ctrl")
        self.listener = socket.socket(socket.AF_UNIX)
        self.listener.bind(str(path))
        self.listener.listen(16)
        threading.Thread(target=self._serve, daemon=True).start()

    def relent(self):
        """Ends the fault, once the exchange that is under way has ended."""
        with self.busy:
            self.fault = None
            while self.stalled:
                self.stalled.pop().close()

    def arm(self, fault):
        self.relent()
        self.fault, self.exchanges, self.has_struck = fault, [], False
        self.retries = 0

    def close(self):
        self.arm(None)
        self.listener.shutdown(socket.SHUT_RDWR)
        self.listener.close()

    def _serve(self):
        # The TCTI connects anew for each command.
        with contextlib.suppress(OSError):
            while True:
                client, _ = self.listener.accept()
                with client, self.busy, contextlib.suppress(ConnectionError):
                    if len(command := receive(client)) >= HEADER:
                        client.sendall(self._answer(command, client))

    def _answer(self, command, client):
        fault, step = self.fault, len(self.exchanges) + 1
        kind = fault.kind if fault and fault.step == step else None
        self.has_struck |= kind is not None
        if kind == "retry for ever":
            return RETRY
        # As often as ESAPI sends a command, so that the next sending is the product's own.
        if kind == "retry five times" and self.retries < 5:
            self.retries += 1
            return RETRY
        if self.stalled:
            self.stalled.append(client.dup())
            return b""
        unrun = {"drop before": b"", "retry once": RETRY}
        reply = unrun[kind] if kind in unrun else self.tpm.exchange(command)
        name = f"command {int.from_bytes(command[6:HEADER]):#x}"
        self.exchanges.append((name, len(reply)))
        if kind == "stall":
            self.stalled.append(client.dup())
        return spoiled(reply, fault) if kind else reply


def spoiled(reply, fault):
    # A reply can be a byte or two shorter than it was in the clean run.
    offset = min(fault.offset, len(reply) - 1)
    match fault.kind:
        case "drop after" | "stall":
            return b""
        case "cut":
            return reply[:offset]
        case "shorten":
            return reply[:2] + offset.to_bytes(4) + reply[6:offset]
        case "change":
            changed = bytearray(reply)
            changed[offset] ^= 1 << fault.bit
            return changed
    return reply
