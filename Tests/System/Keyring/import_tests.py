"""`secret import --from secret-service`."""

import json
import time

from client import LOGIN, ROOT, same
from harness.machine import expect
from harness.messages import message
from harness.processes import until
from harness.relay import instead, intercepting

IMPORT = "secret import --from secret-service"
TRANSIENT = f"{ROOT}/collection/session"
# gnome-keyring adds this to an item that has none, whenever it next reads its file.
SCHEMA = {"xdg:schema": "org.freedesktop.Secret.Generic"}


def imported(world, flags="--require none"):
    return json.loads(world.ok(f"{IMPORT} --json {flags}"))["imported"]


def contents(client, collection):
    """All that an import has to keep."""
    rows = []
    for item in client.get(collection, "Collection.Items"):
        found = client.get_all(item, "Item")
        dates = found["Created"], found["Modified"]
        attributes = sorted(found["Attributes"].items())
        rows.append((found["Label"], attributes, *dates, *client.secret(item)[2:]))
    return client.get(collection, "Collection.Label"), sorted(rows)


def everything(client):
    paths = set(client.get(ROOT, "Service.Collections")) - {TRANSIENT}
    return sorted(contents(client, path) for path in paths)


def add_gnome_collection(client, label):
    """The specification's way would need gnome-keyring's window."""
    interface = "org.gnome.keyring.InternalUnsupportedGuiltRiddenInterface"
    properties = {"org.freedesktop.Secret.Collection.Label": ("s", label)}
    arguments = "a{sv}(oayays)", properties, client.session.wrap(b"password")
    return client.call(ROOT, f"{interface}.CreateWithMasterPassword", *arguments)


def serve_another_home(world):
    """Unlike gnome-keyring, it prompts with no display, and keeps content types. Gives all that it holds."""
    home = world.variables["ENCLAVE_HOME"]
    world.variables["ENCLAVE_HOME"] = str(world / "source")
    world.set_passcode()
    client = world.serve()
    client.store({"a": "1"}, client.session.wrap(b"\0\xff", "application/x-example"))
    client.store({"a": "2"}, b"value", client.create_collection("Work"))
    expected = everything(client)
    world.ok("lock")
    world.variables["ENCLAVE_HOME"] = home
    return expected


def test_import_copies_all_of_gnome_keyring(world):
    client = world.serve_gnome_keyring()
    work = add_gnome_collection(client, "Zoë's work")
    add_gnome_collection(client, "Empty")
    client.service("SetAlias", "so", "default", work)
    world.tool(
        "secret-tool store --label token service example",
        *SCHEMA,
        *SCHEMA.values(),
        data=b"token",
    )
    changed = client.store(SCHEMA | {"näme": "a\nb", "empty": ""}, b"old", LOGIN, "Zoë")
    client.store(SCHEMA | {"size": "0"}, b"", LOGIN, "")
    client.store(SCHEMA, world.random.randbytes(65536), LOGIN, replace=False)
    for value in (b"one twin", b"the other"):
        client.store(SCHEMA | {"twin": "yes"}, value, work, replace=False)
    client.store(SCHEMA | {"twin": "yes"}, b"elsewhere", LOGIN)
    client.store(SCHEMA | {"kept": "no"}, b"transient", TRANSIENT)
    now = int(time.time())
    until(lambda: time.time() >= now + 1, "the next second")
    client.write(changed, b"new")
    until(lambda: time.time() >= now + 2, "the next second")
    expected = everything(client)

    same((imported(world), imported(world), len(world.listed())), (7, 0, 7))
    same(everything(client), expected)
    world.stop()
    client = world.serve()
    same(everything(client), expected)
    same(client.get(client.alias("default"), "Collection.Label"), "Zoë's work")
    same(world.tool("secret-tool lookup service example"), b"token")


def test_import_needs_rules_and_a_provider(world):
    expect(world.run(f"{IMPORT} --require none"), 8)
    client = world.serve_gnome_keyring()
    same(imported(world), 0)
    client.store(SCHEMA | {"a": "1"}, b"value")
    expect(world.run(IMPORT), 2, "--require", "--accessible")
    same(world.listed(), [])


def test_import_gives_the_items_its_rules(world):
    world.set_passcode()
    world.serve_gnome_keyring().store(SCHEMA | {"a": "1"}, b"value")
    same(imported(world, "--accessible when-unlocked --passcode-file passcode"), 1)
    (row,) = world.listed()
    same((row["accessible"], row["attributes"]["a"]), ("when-unlocked", "1"))
    world.stop()
    world.ok("lock")
    client = world.serve()
    _, (item,) = client.search(a="1")
    world.answer()
    client.prompt(client.ask_to_unlock(item))
    same(client.read(item), b"value")


def test_import_replaces_another_value_only_by_force(world):
    client = world.serve_gnome_keyring()
    item = client.store(SCHEMA | {"a": "1"}, b"old")
    same(imported(world), 1)
    client.write(item, b"new")
    client.store(SCHEMA | {"a": "2"}, b"added")
    before = world.listed()
    expect(world.run(f"{IMPORT} --require none"), 4, "--force")
    same(world.listed(), before)
    same(imported(world, "--require none --force"), 2)
    world.stop()
    client = world.serve()
    same(sorted(client.read_all(*client.search()[0]).values()), [b"added", b"new"])


def test_import_unlocks_through_the_providers_prompt(world):
    expected = serve_another_home(world)
    expect(world.run(f"{IMPORT} --require none"), 6)
    same(world.listed(), [])
    world.answer()
    same((imported(world), len(world.prompts())), (2, 2))
    same(everything(world.restart()), expected)


def test_import_takes_nothing_if_one_value_is_too_large(world):
    client = world.serve_gnome_keyring()
    for number, size in enumerate((1, (1 << 20) + 1, 1)):
        client.store(SCHEMA | {"n": str(number)}, b"x" * size)
    assert world.run(f"{IMPORT} --require none").returncode > 0
    same(world.listed(), [])


def test_import_takes_nothing_if_the_tpm_fails(world):
    world.serve_gnome_keyring().store(SCHEMA | {"a": "1"}, b"value")
    with intercepting(world.tpm.socket) as relay:
        relay.arm(instead(message(0x101)), times=None)
        expect(world.run(f"{IMPORT} --require none"), 8)
    same((world.listed(), imported(world)), ([], 1))
