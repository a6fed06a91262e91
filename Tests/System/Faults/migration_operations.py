"""What release 1 stored, at the write that gives it a later format."""

import json
import shutil

from harness.machine import expect
from operation import Operation
from peers import TOKEN, demand_equal, is_new, rows
from secret_operations import DATABASE, value
from worlds import NEW, RELEASE_1

ITEM = "--service api --account ci"
OTHERS = {
    "--service mail --account me --group home": b"hunter2",
    "--service device --account id": b"local",
}
KEY = "--registry-key passphrase"


def is_keychain_migrated(machine):
    is_done = is_new(value(machine, ITEM), b"token\0\xff", NEW)
    for item, expected in OTHERS.items():
        demand_equal(value(machine, item), expected)
    before, after = machine.before[DATABASE], (machine / DATABASE).read_bytes()
    demand_equal(len(rows(before, "items") ^ rows(after, "items")), 2 * is_done)
    # Release 1 must still be able to read a file in which nothing has changed.
    demand_equal(rows(after, "pragma_user_version"), {(1 + is_done,)})
    assert is_done or rows(after, "sqlite_schema") == rows(before, "sqlite_schema")
    return is_done


def check_tokens(machine, flags):
    """On a copy, since the key finishes a conversion, and an OTP is spent."""
    copy = shutil.copy(machine / "registry", machine.root / "copy")
    line = f"verifier --db {copy} check-otp {flags}"
    expect(machine.run(line, RELEASE_1 / "messages/spent.otp"), 1, "otp-replayed")
    for otp, account in (
        (RELEASE_1 / "messages/fresh.otp", "customer"),
        ("otp", "ann"),
    ):
        demand_equal(json.loads(machine.ok(line, otp))["account"], account)


def is_registry_converted(machine):
    """It takes several transactions, and every token must work after each."""
    # This rolls back what a kill left.
    machine.ok("verifier --db registry list")
    content = (machine / "registry").read_bytes()
    before = {row[0]: row for row in rows(machine.before["registry"], "records")}
    after = {row[0]: row for row in rows(content, "records")}
    mark = after.pop("key/tokens", None)
    demand_equal(after.keys(), before.keys())
    changed = {name for name in before if before[name] != after[name]}
    tokens = {name for name in before if name.startswith("token/")}
    assert changed <= (tokens if mark else set()), f"{changed} changed"
    check_tokens(machine, KEY if mark else "")
    is_done = changed == tokens
    if is_done:
        assert bytes.fromhex(TOKEN[-32:]) not in content, "a token's key is in clear"
    return is_done


def operations():
    yield Operation(
        "migration: keychain",
        f"secret set {ITEM} new",
        is_done=is_keychain_migrated,
        touches=(DATABASE + "*",),
        world="release 1",
    )
    yield Operation(
        "migration: registry",
        f"verifier --db registry list {KEY}",
        is_done=is_registry_converted,
        touches=("registry*",),
        prepare=("verifier --db registry add-token --account ann tokens",),
        world="release 1",
    )
