"""A program that finds no item makes a new key, and loses its data. So a fault is an error, and never an absence."""

import sqlite3
import time
from contextlib import closing
from itertools import chain, count

from client import ABSENT, DEAD, LOGIN, Refusal, refused, same
from harness.messages import message
from harness.relay import Silence, instead, intercepting
from harness.swtpm import Swtpm

TPM_FAILURE = message(0x101)
KILLS = 30


def stored_item(world):
    item = world.serve().store({"a": "1"}, b"value")
    world.stop()
    return item


def errors_in_finding(client, item):
    """Tries each way to the item. Each has to give the truth, or an error that is not one of absence."""
    errors = 0
    for way, truth in (
        (lambda: client.read(item), b"value"),
        (lambda: client.read_all(item), {item: b"value"}),
        (lambda: list(chain(*client.search(a="1"))), [item]),
        (lambda: client.search_in(LOGIN, a="1"), [item]),
        (lambda: client.get(LOGIN, "Collection.Items"), [item]),
        (lambda: client.get(item, "Item.Attributes"), {"a": "1"}),
        (lambda: client.alias("default"), LOGIN),
    ):
        try:
            same(way(), truth)
        except Refusal as refusal:
            assert refusal.name not in ABSENT + DEAD, refusal
            errors += 1
    return errors


def test_kills_lose_no_acknowledged_change(world):
    client, model, numbers = world.serve(), {}, count()

    def send_change():
        """Gives the item's name, its new value or None, and the wait for the reply."""
        kind = world.random.choice(("create", "create", "replace", "set", "delete"))
        is_new = kind == "create" or not model
        name = str(next(numbers)) if is_new else world.random.choice(sorted(model))
        value = world.random.randbytes(world.random.choice((20, 20, 20_000)))
        secret = client.session.wrap(value)
        if is_new or kind == "replace":
            return name, value, client.send_item({"name": name}, secret)
        (item,), _ = client.search(name=name)
        if kind == "set":
            return name, value, client.send(item, "Item.SetSecret", "(oayays)", secret)
        return name, None, client.send(item, "Item.Delete")

    def changed(name, value):
        return {n: v for n, v in (model | {name: value}).items() if v is not None}

    def contents():
        values = client.read_all(*client.search()[0])
        found = {client.get(i, "Item.Attributes")["name"]: values[i] for i in values}
        same(len(found), len(values))
        return found

    # The first kill falls in the home's first store.
    seconds = 0.05
    for kill in range(KILLS):
        name, value, wait = send_change()
        time.sleep(world.random.uniform(0, 1.5 * seconds))
        world.provider.kill()
        allowed = [changed(name, value)]
        try:
            wait()
        except Refusal as refusal:
            assert refusal.name in DEAD, refusal
            allowed.append(model)
        world.bus.wait_until_vacant()
        world.tpm.flush()
        client = world.serve()
        model = contents()
        wrong = {name for name, _ in model.items() ^ allowed[0].items()}
        assert model in allowed, f"Kill {kill}, in a change of {name}, spoiled {wrong}."
        for _ in range(world.random.randint(1, 3)):
            name, value, wait = send_change()
            start = time.monotonic()
            wait()
            seconds, model = time.monotonic() - start, changed(name, value)


def test_a_tpm_fault_at_each_command_of_a_read(world):
    item = stored_item(world)
    with intercepting(world.tpm.socket) as relay:
        for fault in (TPM_FAILURE, Silence.HANG_UP):
            for step in count(1):
                client = world.serve()
                relay.arm(instead(fault), step, times=None)
                errors = errors_in_finding(client, item)
                has_struck = relay.has_struck
                assert errors or step > 1
                relay.arm(None)
                world.tpm.flush()
                same(errors_in_finding(client, item), 0)
                world.stop()
                if not has_struck:
                    break


def test_a_tpm_fault_in_a_store_is_not_acknowledged(world):
    client = world.serve()
    with intercepting(world.tpm.socket) as relay:
        relay.arm(instead(TPM_FAILURE), times=None)
        with refused():
            client.store({"a": "1"}, b"value")
    same(client.search(), ([], []))
    same(client.read(client.store({"a": "1"}, b"value")), b"value")


def test_a_tpm_that_is_absent_at_the_start(world):
    item = stored_item(world)
    world.tpm.stop()
    client = world.serve()
    assert errors_in_finding(client, item)
    # secret-tool says nothing of an item that is absent.
    lookup = world.execute(["secret-tool", "lookup", "a", "1"])
    assert lookup.returncode and lookup.stderr, lookup
    world.tpm.start()
    same(errors_in_finding(client, item), 0)


def test_another_tpm(world):
    item = stored_item(world)
    (world / "other").mkdir()
    with Swtpm(world / "other") as other:
        assert errors_in_finding(world.serve(ENCLAVE_TPM=other.tcti), item)
    same(errors_in_finding(world.restart(), item), 0)


def test_a_keychain_that_is_no_database(world):
    item, whole = stored_item(world), world.keychain.read_bytes()
    for damaged in (world.random.randbytes(len(whole)), whole[:5000]):
        world.keychain.write_bytes(damaged)
        client = world.serve()
        assert errors_in_finding(client, item)
        with refused():
            client.store({"a": "1"}, b"a new key")
        world.stop()
        assert world.keychain.read_bytes() == damaged


def test_a_keychain_with_a_damaged_row(world):
    item, whole = stored_item(world), world.keychain.read_bytes()
    for damage in (
        "UPDATE items SET sealed = substr(sealed, 1, length(sealed) - 1)",
        "UPDATE details SET fields = substr(fields, 1, length(fields) - 1)",
        "UPDATE class_keys SET record = substr(record, 1, length(record) - 1)",
        "UPDATE keys SET file = x'00'",
        "DELETE FROM class_keys",
        "DELETE FROM keys",
    ):
        world.keychain.write_bytes(whole)
        with closing(sqlite3.connect(world.keychain)) as database, database:
            assert database.execute(damage).rowcount, damage
        try:
            assert errors_in_finding(world.serve(), item)
        except AssertionError as error:
            error.add_note(f"After: {damage}")
            raise
        world.stop()
