"""The vault."""

from table import case
from trial import zeros
from vault_files import PASSPHRASE, add_first_revision, add_record


@case("A note")
def note(trial):
    add_record()
    trial.input(f"vault put vault note {PASSPHRASE}", zeros)
    assert trial.accepts(f"vault get vault note {PASSPHRASE}") == bytes(trial.limit)


@case("A note's name")
def name(trial):
    add_record()
    trial.argument(lambda n: f"vault put vault {'a' * n} {PASSPHRASE}")


@case("A hint")
def hint(trial):
    add_record()
    trial.argument(lambda n: f"vault init new --hint {'a' * n} {PASSPHRASE}")


@case("The revisions that one `put` replaces")
def parents(trial):
    record, name = add_record(), "a" * 1024
    files = [add_first_revision(*record, name.encode()) for _ in range(trial.limit + 1)]
    trial.refuses(f"vault put vault {name} {PASSPHRASE}", b"settled")
    files[0].unlink()
    trial.accepts(f"vault put vault {name} {PASSPHRASE}", b"settled")
    assert trial.accepts(f"vault get vault {name} {PASSPHRASE}") == b"settled"
    trial.accepts(f"vault history vault {name} {PASSPHRASE}")


@case("Changes of a vault's passphrase")
def changes(trial):
    def change(count):
        add_record(ancestors=count - 1, vault=str(count))
        return f"vault change-passphrase {count} {PASSPHRASE} --new-passphrase-file -"

    trial.argument(change, b"other words")


@case("The sides of a fork")
def sides(trial):
    for _ in range(trial.limit):
        add_record()
    trial.accepts(f"vault list vault {PASSPHRASE}")
    add_record()
    trial.refuses(f"vault list vault {PASSPHRASE}")


@case("The scrypt work factor of a vault")
def work_factor(trial):
    add_record(trial.limit + 1, vault="past", can_open=False)
    trial.refuses(f"vault list past {PASSPHRASE}")
    if trial.heavy():
        add_record(trial.limit)
        trial.accepts(f"vault list vault {PASSPHRASE}")
