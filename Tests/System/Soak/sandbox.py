"""Turns fresh namespaces into the machine of a run. All that it writes is in memory."""

import os
import pwd
import shutil
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

from harness.machine import program

SCRATCH = Path("/run/soak")
ENCLAVE, SERVICE = Path("/run/enclave-program"), Path("/run/presence-program")
USER = pwd.getpwnam("nobody")

# It stands in for polkit and the person at its prompt, who refuses when the reason says to.
PKCHECK = """#!/bin/sh
case $* in
  *please-refuse*--allow-user-interaction) exit 1 ;;
  *--allow-user-interaction) exit 0 ;;
esac
exit 2
"""


def enter():
    if os.getpid() != 1:
        sys.exit("This would change the machine itself. Run Scripts/test soak.")
    os.umask(0o022)
    for folder in ("/run", "/var/lib", "/dev/shm"):
        subprocess.run(["mount", "-t", "tmpfs", "tmpfs", folder], check=True)
    shutil.copy(program(), ENCLAVE)
    shutil.copy(program("enclave-presenced"), SERVICE)

    layer = Path("/run/layer")
    actions = layer / "share/polkit-1/actions"
    for folder in (actions, layer / "bin"):
        folder.mkdir(parents=True)
    (actions / "org.swift-tpm-enclave.approve.policy").touch()
    (layer / "bin/pkcheck").write_text(PKCHECK)
    (layer / "bin/pkcheck").chmod(0o755)
    overlay = ["mount", "-t", "overlay", "overlay", "-o", f"lowerdir={layer}:/usr"]
    subprocess.run([*overlay, "/usr"], check=True)

    SCRATCH.mkdir()
    os.chdir(SCRATCH)


def become_user():
    """The service approves nothing for root. Programs that are started from now on cannot become root again."""
    for path in (SCRATCH, *SCRATCH.iterdir()):
        os.chown(path, USER.pw_uid, USER.pw_gid)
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
