"""The states that operations start from: a new machine, one in use, and one that release 1 left."""

import shutil

from harness import REPOSITORY
from peers import PAYLOAD, TOKEN, otp

RELEASE_1 = REPOSITORY / "Tests/Frozen/1"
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
    machine.write("roots", machine.tpm.manufacture().issuer)
    inputs = {name: f"the {name} secret".encode() for name in SECRETS}
    inputs |= {"payload": PAYLOAD, "old": OLD, "new": NEW}
    inputs |= {"tokens": TOKEN.encode(), "otp": otp().encode()}
    for name, content in inputs.items():
        machine.write(name, content)
    machine.tpm.boot()
    blank = machine.snapshot()
    machine.restore(blank)
    machine.ok("setup --lockout-password-out lockout")
    machine.ok(f"passcode set {PASSCODE}")
    machine.ok(f"unlock --for 24h {PASSCODE}")
    for name, (making, _) in RULES.items():
        machine.ok(f"key create {name} {making}")
    furnished = machine.snapshot()
    machine.restore(blank)
    go_back_to_release_1(machine)
    return {"blank": blank, "furnished": furnished, "release 1": machine.snapshot()}


def go_back_to_release_1(machine):
    machine.tpm.halt()
    home = RELEASE_1 / "home/simulator"
    (machine / "home").mkdir()
    for name, source in {
        "tpm/tpm2-00.permall": home / "tpm/tpm2-00.permall",
        "home/keychain.sqlite": home / "keychain.sqlite",
        "home/passcode.pem": home / "passcode.pem",
        "passcode": RELEASE_1 / "given/passcode",
        "registry": RELEASE_1 / "registry.sqlite",
    }.items():
        machine.write(name, source.read_bytes())
    machine.tpm.boot()


def reboot(machine):
    machine.tpm.reboot()
    shutil.rmtree(machine / "run")


def evict_parent(machine):
    machine.tool("tpm2_evictcontrol -c 0x81000001")


def set_owner_password(machine):
    machine.tool("tpm2_changeauth -c owner file:owner")
