"""Turns fresh namespaces into the machine of a run. All that it writes is in memory."""

import os
import pwd
import shutil
import socket
import subprocess
import sys
import time
from contextlib import contextmanager
from pathlib import Path

REPOSITORY = Path(__file__).resolve().parents[3]
SCRATCH = Path("/run/soak")
ENCLAVE, SERVICE = "/run/enclave-program", "/run/presence-program"
USER = pwd.getpwnam("nobody")

# It stands in for polkit and the person at its prompt, who refuses when the reason says to.
PKCHECK = """#!/bin/sh
case $* in
  *please-refuse*--allow-user-interaction) exit 1 ;;
  *--allow-user-interaction) exit 0 ;;
esac
exit 2
"""


def enter(programs):
    if os.getpid() != 1:
        sys.exit("This would change the machine itself. Run Scripts/soak.")
    os.umask(0o022)
    for folder in ("/run", "/var/lib", "/dev/shm"):
        subprocess.run(["mount", "-t", "tmpfs", "tmpfs", folder], check=True)
    shutil.copy(programs / "enclave", ENCLAVE)
    shutil.copy(programs / "enclave-presenced", SERVICE)

    layer = Path("/run/layer")
    actions = layer / "share/polkit-1/actions"
    for folder in (actions, layer / "bin"):
        folder.mkdir(parents=True)
    (actions / "org.swift-tpm-enclave.approve.policy").touch()
    (layer / "bin/pkcheck").write_text(PKCHECK)
    (layer / "bin/pkcheck").chmod(0o755)
    overlay = ["mount", "-t", "overlay", "overlay", "-o", f"lowerdir={layer}:/usr"]
    subprocess.run([*overlay, "/usr"], check=True)

    shutil.copytree(REPOSITORY / "swtpm-config", SCRATCH)
    os.chown(SCRATCH, USER.pw_uid, USER.pw_gid)
    os.chdir(SCRATCH)


def become_user():
    """The service approves nothing for root. Programs that are started from now on cannot become root again."""
    os.setgroups([])
    os.setgid(USER.pw_gid)
    os.setresuid(USER.pw_uid, USER.pw_uid, 0)


@contextmanager
def as_root():
    os.seteuid(0)
    try:
        yield
    finally:
        os.seteuid(USER.pw_uid)


def connect(path):
    connection = socket.socket(socket.AF_UNIX)
    try:
        connection.connect(str(path))
    except OSError:
        connection.close()
        raise
    return connection


def serve(command, path, **options):
    """Starts a program, and returns once it listens."""
    process = subprocess.Popen(command, stdin=subprocess.DEVNULL, **options)
    while process.poll() is None:
        try:
            connect(path).close()
            return process
        except OSError:
            time.sleep(0.005)
    raise AssertionError(f"{command[0]} ended with status {process.returncode}.")
