"""TPM commands and answers on a socket. Only their headers are understood (TPM 2.0 Part 1, section 18)."""

import socket
import struct

from harness.processes import Word, connect

# A tag, the whole message's size, and a command's code or a response code.
HEADER = struct.Struct(">HII")
NO_SESSIONS, SESSIONS = 0x8001, 0x8002


def message(code: int, body: bytes = b"", tag: int = NO_SESSIONS) -> bytes:
    return HEADER.pack(tag, HEADER.size + len(body), code) + body


def code_of(message: bytes) -> int:
    return int.from_bytes(message[6 : HEADER.size])


def receive(connection: socket.socket) -> bytes:
    """One message, or what there was of it before the other end went."""
    received = connection.recv(HEADER.size, socket.MSG_WAITALL)
    rest = int.from_bytes(received[2:6]) - HEADER.size
    if rest > 0:
        received += connection.recv(rest, socket.MSG_WAITALL)
    return received


def transmit(path: Word, command: bytes) -> bytes:
    with connect(path) as connection:
        connection.sendall(command)
        return receive(connection)
