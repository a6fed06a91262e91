"""crowd.py SOCKET COUNT HEX: opens connections, and sends the bytes on each.

For each line of input, it prints how many are still open.
"""

import contextlib
import resource
import select
import socket
import sys

resource.setrlimit(
    resource.RLIMIT_NOFILE, (resource.getrlimit(resource.RLIMIT_NOFILE)[1],) * 2
)
crowd, hung_up = [], select.poll()
for _ in range(int(sys.argv[2])):
    crowd.append(socket.socket(socket.AF_UNIX))
    crowd[-1].connect(sys.argv[1])
    with contextlib.suppress(ConnectionError):
        crowd[-1].send(bytes.fromhex(sys.argv[3]))
    hung_up.register(crowd[-1], select.POLLHUP)
for _ in sys.stdin:
    print(len(crowd) - len(hung_up.poll(0)), flush=True)
