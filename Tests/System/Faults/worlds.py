"""The two states that operations start from: a new machine, and one in use."""

import shutil
from pathlib import Path

from peers import PAYLOAD, TOKEN, otp

REPOSITORY = Path(__file__).resolve().parents[3]
PASSCODE = "--passcode-file passcode"
PASSWORD = "--password-file password"
# Each kind of rule: the flags that make such a key, and those that use it.
RULES = {
    "plain": ("", ""),
    "passcode": ("--require passcode", PASSCODE),
    "presence": ("--require user-presence", PASSCODE),
    "password": (f"--require password {PASSWORD}", PASSWORD),
    "unlocked": ("--accessible when-unlocked", ""),
    "first-unlock": ("--accessible after-first-unlock", ""),
    "pcrs": ("--pcrs 7,11", ""),
}
OLD, NEW = b"the old contents", b"the new contents" * 500
SECRETS = ("passcode", "next", "wrong", "password", "passphrase", "owner")


def build(machine):
    """Returns a snapshot of each world."""
    manufacture(machine)
    inputs = {name: f"the {name} secret".encode() for name in SECRETS}
    inputs |= {"payload": PAYLOAD, "old": OLD, "new": NEW}
    inputs |= {"tokens": TOKEN.encode(), "otp": otp().encode()}
    for name, content in inputs.items():
        (machine / name).write_bytes(content)
    machine.tpm.boot()
    blank = machine.snapshot()
    machine.restore(blank)
    machine.ok("setup --lockout-password-out lockout")
    machine.ok(f"passcode set {PASSCODE}")
    machine.ok(f"unlock --for 24h {PASSCODE}")
    for name, (making, _) in RULES.items():
        machine.ok(f"key create {name} {making}")
    return {"blank": blank, "furnished": machine.snapshot()}


def manufacture(machine):
    shutil.copytree(REPOSITORY / "swtpm-config", machine.folder, dirs_exist_ok=True)
    machine.tool(
        "swtpm_setup --tpm2 --tpmstate tpm --config swtpm_setup.conf --create-ek-cert"
    )
    roots = (machine / "ca/issuercert.pem").read_bytes()
    (machine / "roots").write_bytes(roots)
    shutil.rmtree(machine / "ca")
    for file in machine.folder.glob("swtpm*"):
        file.unlink()


def reboot(machine):
    machine.tpm.reboot()
    shutil.rmtree(machine / "run")


def evict_parent(machine):
    machine.tool("tpm2_evictcontrol -c 0x81000001")


def set_owner_password(machine):
    machine.tool("tpm2_changeauth -c owner file:owner")
