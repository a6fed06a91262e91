"""Wallets. Stock age checks that the recovery key opens whatever is left."""

from operation import Operation
from peers import demand_equal, is_new
from worlds import NEW, OLD, PASSCODE

CREATE = "wallet create wallet old --recovery-out recovery"
PLAIN = f"{CREATE} --require none"
BACKUP_PASSWORD = "--backup-password-file passphrase"
BACKUP = f"wallet backup wallet -o backup {BACKUP_PASSWORD}"


def contents(machine, wallet="wallet", recovery="recovery"):
    opened = machine.ok(f"wallet open {wallet} {PASSCODE}")
    demand_equal(machine.tool(f"age -d -i {recovery} {wallet}"), opened)
    return opened


def is_made(wallet, recovery):
    def is_done(machine):
        if (machine / wallet).exists():
            return is_new(contents(machine, wallet, recovery), None, OLD)
        # A recovery key is saved first, and is never replaced.
        if recovery not in machine.before:
            (machine / recovery).unlink(missing_ok=True)
        return False

    return is_done


def is_rekeyed(machine):
    is_replaced = (machine / "wallet").read_bytes() != machine.before["wallet"]
    recovery = "second" if is_replaced else "recovery"
    demand_equal(contents(machine, recovery=recovery), OLD)
    if not is_replaced:
        (machine / "second").unlink(missing_ok=True)
    return is_replaced


def is_backed_up(machine):
    if not (machine / "backup").exists():
        return False
    machine.ok(
        f"wallet restore backup copy {BACKUP_PASSWORD} --no-recovery --require none"
    )
    return is_new(machine.ok("wallet open copy"), None, OLD)


def operations():
    yield Operation(
        "wallet create",
        f"{CREATE} {PASSCODE}",
        is_done=is_made("wallet", "recovery"),
        touches=("wallet", "recovery"),
    )
    yield Operation(
        "wallet open",
        f"wallet open wallet {PASSCODE}",
        lambda _, output: demand_equal(output, OLD),
        prepare=(f"{CREATE} {PASSCODE}",),
    )
    yield Operation(
        "wallet update",
        "wallet update wallet new",
        is_done=lambda machine: is_new(contents(machine), OLD, NEW),
        touches=("wallet",),
        prepare=(PLAIN,),
    )
    yield Operation(
        "wallet rekey",
        "wallet rekey wallet --recovery-out second",
        is_done=is_rekeyed,
        touches=("wallet", "second"),
        prepare=(PLAIN,),
    )
    yield Operation(
        "wallet backup",
        BACKUP,
        is_done=is_backed_up,
        touches=("backup",),
        prepare=(PLAIN,),
    )
    yield Operation(
        "wallet restore",
        "wallet restore wallet rescued --recovery-file recovery --require none",
        is_done=is_made("rescued", "recovery"),
        touches=("rescued",),
        prepare=(PLAIN,),
    )
