"""Works the virtual fingerprint reader, as root.

Usage: reader.py touch FINGER
       reader.py enrol USER POSITION FINGER
"""

import socket
import subprocess
import sys
import time


def touch(finger):
    with socket.socket(socket.AF_UNIX) as reader:
        # It listens only while it is claimed. The runner ends a wait that is too long.
        while reader.connect_ex("/run/reader/socket") != 0:
            time.sleep(0.02)
        reader.sendall(f"SCAN {finger}".encode())
        reader.shutdown(socket.SHUT_WR)
        reader.recv(1)


def enrol(user, position, finger):
    command = ["stdbuf", "-oL", "fprintd-enroll", "-f", position, user]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as enrolment:
        for line in enrolment.stdout:
            print(line, end="", file=sys.stderr)
            if line.startswith("Enrolling") or "enroll-stage-passed" in line:
                touch(finger)
    sys.exit(enrolment.returncode)


{"touch": touch, "enrol": enrol}[sys.argv[1]](*sys.argv[2:])
