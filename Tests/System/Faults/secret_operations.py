"""The keychain. Another item stands by, and must come to no harm."""

from operation import Operation
from peers import demand_equal, is_new, rows
from worlds import NEW, OLD, PASSCODE

DATABASE = "home/keychain.sqlite"
ITEM, OTHER = "--service s --account item", "--service s --account other"
FILL = (f"secret set {OTHER} old", f"secret set {ITEM} old")
BACKUP_PASSWORD = "--backup-password-file passphrase"
EXPORT = f"secret export -o export {BACKUP_PASSWORD}"
IMPORT = f"secret import export {BACKUP_PASSWORD}"


def value(machine, item):
    result = machine.run(f"secret get {item} {PASSCODE}")
    assert result.returncode in (0, 3), f"the item then gives {result.stderr}"
    return result.stdout or None


def changing(name, command, old, new, prepare=FILL):
    def is_done(machine):
        found = value(machine, ITEM), value(machine, OTHER)
        if found[1]:
            rows((machine / DATABASE).read_bytes(), "items")
        return is_new(found, old, new)

    touches = (DATABASE + "*",)
    return Operation(name, command, is_done=is_done, touches=touches, prepare=prepare)


def lose_keychain(machine):
    (machine / DATABASE).unlink()


def is_exported(machine):
    if not (machine / "export").exists():
        return False
    lose_keychain(machine)
    machine.ok(IMPORT)
    return is_new((value(machine, ITEM), value(machine, OTHER)), None, (OLD, OLD))


def operations():
    setting, nothing, both = f"secret set {ITEM} new", (None, None), (OLD, OLD)
    yield changing("secret set, the first", setting, nothing, (NEW, None), ())
    yield changing("secret set, again", setting, both, (NEW, OLD))
    yield changing(
        "secret set, new rules",
        f"{setting} --require passcode --pcrs 7",
        both,
        (NEW, OLD),
    )
    yield changing("secret delete", f"secret delete {ITEM}", both, (None, OLD))
    yield changing(
        "secret import", IMPORT, nothing, both, (*FILL, EXPORT, lose_keychain)
    )
    yield Operation(
        "secret get",
        f"secret get {ITEM}",
        lambda _, output: demand_equal(output, OLD),
        prepare=FILL,
    )
    yield Operation(
        "secret list",
        "secret list",
        is_report=True,
        prepare=(f"secret set {ITEM} old --require passcode",),
    )
    yield Operation(
        "secret export", EXPORT, is_done=is_exported, touches=("export",), prepare=FILL
    )
