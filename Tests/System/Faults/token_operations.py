"""Unlocking and locking, with the tokens in the kernel's keyring and not in files."""

from namespaces import use_kernel_keyring
from operation import Operation
from passcode_operations import check_revoked, is_changed, is_unlocked, keeping, lock
from peers import demand_signature
from worlds import PASSCODE

UNLOCK = f"unlock --for 24h {PASSCODE}"


def unlock_in_kernel(machine):
    for file in machine.folder.rglob("*.token"):
        file.unlink()
    use_kernel_keyring(machine)
    machine.ok(UNLOCK)
    assert machine.keyring.keys(), "the keyring holds no token"
    assert not list(machine.folder.rglob("*.token")), "a token is in a file"


def operations():
    def in_kernel(name, *rest, prepare=(), **options):
        scene = (unlock_in_kernel, *prepare)
        return Operation(f"kernel keyring: {name}", *rest, prepare=scene, **options)

    yield in_kernel("unlock", UNLOCK, is_done=is_unlocked, prepare=("lock",))
    yield in_kernel("lock", lock, check_revoked, prepare=keeping("unlocked"))
    yield in_kernel(
        "sign",
        "sign -k unlocked payload",
        lambda machine, output: demand_signature(machine, "unlocked", output),
    )
    yield in_kernel(
        "passcode change",
        f"passcode change {PASSCODE} --new-passcode-file next",
        is_done=is_changed,
    )
