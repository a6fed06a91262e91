"""The vault, and this machine's memory of its key."""

from operation import Operation
from peers import demand_equal, is_new
from worlds import NEW, OLD, PASSCODE

PHRASE, NEXT = "--passphrase-file passphrase", "--passphrase-file next"
INIT = f"vault init vault {PHRASE}"
FILL = (INIT, f"vault put vault note old {PHRASE}")
REMEMBER = f"vault remember vault {PHRASE} --auto-lock 24h"
CHANGE = f"vault change-passphrase vault {PHRASE} --new-passphrase-file next"


def note(machine, using, refusal=None):
    result = machine.run(f"vault get vault note {using}")
    assert result.returncode in (0, refusal), f"the note then gives {result.stderr}"
    return result.stdout or None


def opens(machine, using, refusal):
    return is_new(note(machine, using, refusal), None, OLD)


def is_made(machine):
    result = machine.run(f"vault put vault note old {PHRASE}")
    assert result.returncode in (0, 3), f"the vault then gives {result.stderr}"
    return result.returncode == 0 and opens(machine, PHRASE, None)


def is_changed(machine):
    is_done = opens(machine, NEXT, 5)
    assert is_done or opens(machine, PHRASE, None)
    return is_done


def is_migrated(machine):
    assert opens(machine, NEXT, None)
    kinds = ("record", "revision")
    return all(len(list(machine.folder.rglob(f"*.{kind}"))) == 1 for kind in kinds)


def is_pruned(machine):
    demand_equal(note(machine, PHRASE), NEW)
    history = machine.run(f"vault history vault note {PHRASE}").stdout.splitlines()
    return len(history) == 1 and len(list(machine.folder.rglob("*.revision"))) == 2


def operations():
    def on_vault(name, command, is_done, *scene, touches=("vault/*",)):
        return Operation(
            f"vault {name}", command, is_done=is_done, touches=touches, prepare=scene
        )

    memory = ("home/vaults/*",)
    yield on_vault("init", INIT, is_made)
    yield on_vault(
        "put",
        f"vault put vault note new {PHRASE}",
        lambda machine: is_new(note(machine, PHRASE), OLD, NEW),
        *FILL,
    )
    yield on_vault(
        "delete",
        f"vault delete vault note {PHRASE}",
        lambda machine: not opens(machine, PHRASE, 3),
        *FILL,
    )
    yield on_vault(
        "change-passphrase",
        CHANGE,
        is_changed,
        *FILL,
        REMEMBER,
        touches=("vault/*", *memory),
    )
    yield on_vault("migrate", f"vault migrate vault {NEXT}", is_migrated, *FILL, CHANGE)
    yield on_vault(
        "prune",
        f"vault prune vault --older-than 1ms --yes {PHRASE}",
        is_pruned,
        *FILL,
        f"vault put vault note new {PHRASE}",
    )
    yield on_vault(
        "remember",
        REMEMBER,
        lambda machine: opens(machine, PASSCODE, 6),
        *FILL,
        touches=memory,
    )
    yield on_vault(
        "unlock",
        f"vault unlock vault {PASSCODE}",
        lambda machine: opens(machine, "", 6),
        *FILL,
        REMEMBER,
        touches=(),
    )
    yield on_vault(
        "forget",
        "vault forget vault",
        lambda machine: not opens(machine, PASSCODE, 6),
        *FILL,
        REMEMBER,
        f"vault unlock vault {PHRASE}",
        touches=memory,
    )
    yield Operation(
        "vault get, remembered",
        "vault get vault note",
        lambda _, output: demand_equal(output, OLD),
        prepare=(*FILL, f"{REMEMBER} --require none", CHANGE),
    )
    yield Operation(
        "vault get",
        f"vault get vault note {PHRASE}",
        lambda _, output: demand_equal(output, NEW),
        prepare=(*FILL, f"vault put vault note new {PHRASE}"),
    )
