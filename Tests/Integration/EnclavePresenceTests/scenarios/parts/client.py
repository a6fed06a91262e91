"""client.py SOCKET: sends each line of hex. An empty line prints the next reply."""

import socket
import sys

service = socket.socket(socket.AF_UNIX)
service.connect(sys.argv[1])
for line in sys.stdin:
    if line.strip():
        service.sendall(bytes.fromhex(line))
        continue
    head = service.recv(4, socket.MSG_WAITALL)
    length = int.from_bytes(head[2:], "big")
    print(
        (head + (service.recv(length, socket.MSG_WAITALL) if length else b"")).hex(),
        flush=True,
    )
