"""The keychain."""

from age_files import PASSWORD, age_file, password_stanza
from primitives import fields, sized
from table import case

ITEM = "--service s --account a"


@case("A secret's value")
def value(trial):
    trial.input(f"secret set {ITEM}", bytes)
    assert trial.accepts(f"secret get {ITEM}") == bytes(trial.limit)


@case("A service, account, group or label")
def names(trial):
    for others in ("--account a --service", "--service s --account"):
        trial.argument(lambda n, o=others: f"secret set {o} {'a' * n}", b"x")
    for flag in ("--group", "--label"):
        trial.argument(lambda n, f=flag: f"secret set {ITEM} {f} {'a' * n}", b"x")


@case("A `.env` file, or a credential helper's request")
def dotenv(trial):
    trial.input(
        "secret import --dotenv - --service s", lambda n: b"A=1\n".ljust(n, b"#")
    )
    trial.input(
        "credential git get", lambda n: b"protocol=https\nhost=h\nother=".ljust(n)
    )


@case("`VAR=value` in `secret exec`")
def variable(trial):
    def running(length):
        trial.ok(f"secret set {ITEM}", data=b"x" * (length - len("V=")))
        return "secret exec V=s/a -- printenv V"

    assert trial.argument(running) == b"x" * (trial.limit - len("V=")) + b"\n"


def export(length):
    """The file of an export whose contents have that length."""
    contents, private_key_usage = (
        bytearray(b"enclave-keychain\0\1"),
        (1 << 30).to_bytes(4),
    )
    while len(contents) < length:
        name, date = b"%d" % len(contents), bytes(8)
        rules = private_key_usage, b"always", b""
        contents += sized(fields(b"s", name, b"", b"", date, date, *rules))
        contents += sized(bytes(min(1 << 20, length - len(contents) - 4)))
    return age_file(password_stanza(), contents)


@case("An export's contents")
def export_length(trial):
    trial.ok(f"secret import {export(2 << 20 | 1000)} {PASSWORD} --home small")
    if trial.heavy():
        trial.argument(lambda n: f"secret import {export(n)} {PASSWORD}")
        trial.accepts(f"secret export -o file.age --force {PASSWORD}")
        trial.ok(f"secret set {ITEM}", data=b"x")
        trial.refuses(f"secret export -o more.age {PASSWORD}")
