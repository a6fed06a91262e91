"""Each method, property and signal of the specification, on collections that are not locked."""

import time
from xml.etree import ElementTree

from client import (
    ABSENT,
    DBUS,
    DEFAULT,
    DH,
    INVALID,
    LOGIN,
    NO_SESSION,
    NONE,
    PRIME,
    ROOT,
    SECRET,
    Session,
    refused,
    same,
)
from harness.processes import until
from harness.relay import intercepting

MEBIBYTE = 1 << 20

# A method is `in>out`, a signal `!arguments`, and a property `type access`.
INTERFACES = {
    "Service": {
        "OpenSession": "sv>vo",
        "CreateCollection": "a{sv}s>oo",
        "SearchItems": "a{ss}>aoao",
        "Unlock": "ao>aoo",
        "Lock": "ao>aoo",
        "GetSecrets": "aoo>a{o(oayays)}",
        "ReadAlias": "s>o",
        "SetAlias": "so>",
        "CollectionCreated": "!o",
        "CollectionDeleted": "!o",
        "CollectionChanged": "!o",
        "Collections": "ao read",
    },
    "Collection": {
        "Delete": ">o",
        "SearchItems": "a{ss}>ao",
        "CreateItem": "a{sv}(oayays)b>oo",
        "ItemCreated": "!o",
        "ItemDeleted": "!o",
        "ItemChanged": "!o",
        "Items": "ao read",
        "Label": "s readwrite",
        "Locked": "b read",
        "Created": "t read",
        "Modified": "t read",
    },
    "Item": {
        "Delete": ">o",
        "GetSecret": "o>(oayays)",
        "SetSecret": "(oayays)>",
        "Locked": "b read",
        "Attributes": "a{ss} readwrite",
        "Label": "s readwrite",
        "Created": "t read",
        "Modified": "t read",
    },
    "Session": {"Close": ">"},
    "Prompt": {"Prompt": "s>", "Dismiss": ">", "Completed": "!bv"},
}


def shape(member):
    def types(direction):
        arguments = member.findall("arg")
        chosen = [a for a in arguments if a.get("direction", "in") in direction]
        return "".join(argument.get("type") for argument in chosen)

    if member.tag == "property":
        return f"{member.get('type')} {member.get('access')}"
    if member.tag == "signal":
        return f"!{types(('in', 'out'))}"
    return f"{types(('in',))}>{types(('out',))}"


def test_introspection_gives_the_specification(world):
    world.set_passcode()
    client = world.serve()
    item, work = client.store({}, b""), client.create_collection("Work")
    world.ok("lock")
    for name, path in (
        ("Service", ROOT),
        ("Collection", LOGIN),
        ("Collection", DEFAULT),
        ("Item", item),
        ("Session", client.session.path),
        ("Prompt", client.ask_to_unlock(work)),
    ):
        text = client.call(path, f"{DBUS}.Introspectable.Introspect")
        node = ElementTree.fromstring(text)
        (interface,) = node.findall(f"interface[@name='{SECRET}.{name}']")
        found = {member.get("name"): shape(member) for member in interface}
        same(
            {member: found.get(member) for member in INTERFACES[name]}, INTERFACES[name]
        )


def test_a_new_home_has_an_empty_default_collection(world):
    client = world.serve()
    same(client.get_all(ROOT, "Service"), {"Collections": [LOGIN]})
    same((client.alias("default"), client.alias("unknown")), (LOGIN, NONE))
    same(client.search(), ([], []))
    for path in (LOGIN, DEFAULT):
        found = client.get_all(path, "Collection")
        same(set(found), {"Items", "Label", "Locked", "Created", "Modified"})
        same((found["Items"], found["Locked"]), ([], False))
        # go-keyring wants exactly one path back.
        unlocked, prompt = client.service("Unlock", "ao", [path])
        assert unlocked in ([path], [LOGIN]) and prompt == NONE, (unlocked, prompt)


def test_binary_values_cross_both_kinds_of_session(world):
    client = world.serve()
    sessions = client.session, Session(client, world.random.getrandbits(1000))
    for size in (0, 1, 15, 16, 17, 65536, MEBIBYTE):
        for writer, reader in (sessions, sessions[::-1]):
            value = world.random.randbytes(size)
            secret = writer.wrap(value, "application/octet-stream")
            found = client.secret(client.store({"size": str(size)}, secret), reader)
            same((reader.unwrap(found), found[3]), (value, "application/octet-stream"))


def test_a_value_over_the_limit_leaves_the_old_one(world):
    client = world.serve()
    item = client.store({"a": "1"}, b"old")
    with refused():
        client.store({"a": "1"}, bytes(MEBIBYTE + 1))
    with refused():
        client.write(item, bytes(MEBIBYTE + 1))
    same(client.read(item), b"old")


def test_short_dh_numbers_are_padded_on_the_left(world):
    client = world.serve()
    item = client.store({}, b"value")
    # This public key has 127 bytes. One shared secret in 256 starts with a zero byte.
    for _ in range(10_000):
        session = Session(client, 1015)
        if session.shared[0] == 0:
            same(client.read(item, session), b"value")
            return
        client.call(session.path, "Session.Close")
    raise AssertionError("No shared secret was short.")


def test_an_encrypted_value_has_a_new_vector_each_time(world):
    client = world.serve()
    item, session = client.store({}, b"value"), Session(client, 12345)
    assert client.secret(item, session)[1] != client.secret(item, session)[1]


def test_bad_sessions_are_refused(world):
    client = world.serve()
    with refused(f"{DBUS}.Error.NotSupported"):
        client.service("OpenSession", "sv", "unknown", ("s", ""))
    numbers = (0, 1, PRIME - 1, PRIME)
    keys = [b"", b"\1" * 129, *(number.to_bytes(128) for number in numbers)]
    for key in (("s", "text"), *(("ay", key) for key in keys)):
        with refused(INVALID):
            client.service("OpenSession", "sv", DH, key)


def test_bad_ciphertext_stores_nothing(world):
    client = world.serve()
    session = Session(client, 12345)
    path, vector, sealed, kind = session.wrap(b"value")
    unpadded = session.cipher(vector).encryptor().update(bytes(16))
    for parts in (
        (b"", sealed),
        (vector, sealed[1:]),
        (vector, b""),
        (vector, unpadded),
    ):
        with refused(INVALID):
            client.store({}, (path, *parts, kind))
    same(client.search(), ([], []))


def test_a_session_is_its_clients_until_closed(world):
    client, other = world.serve(), world.connect()
    item = client.store({}, b"value")
    with refused(NO_SESSION):
        other.read(item, client.session)
    with refused(NO_SESSION):
        other.store({}, client.session.wrap(b"other"))
    with refused():
        other.call(client.session.path, "Session.Close")
    same(client.read(item), b"value")
    client.call(client.session.path, "Session.Close")
    for use in (client.read, client.read_all, lambda item: client.write(item, b"")):
        with refused(NO_SESSION):
            use(item)
    same(other.read(item), b"value")


def test_an_item_keeps_its_path_and_properties(world):
    client, start = world.serve(), int(time.time())
    attributes = {"xdg:schema": "org.example", "näme": "a\nb/c", "empty": ""}
    item = client.store(attributes, b"value", label="Zoë's\ttoken")
    assert item.startswith(f"{LOGIN}/"), item
    found = client.get_all(item, "Item")
    same((found["Attributes"], found["Label"]), (attributes, "Zoë's\ttoken"))
    assert start <= found["Created"] <= found["Modified"] <= time.time(), found
    assert found["Locked"] is False
    client = world.restart()
    same({name: client.get(item, f"Item.{name}") for name in found}, found)
    same(
        (client.get(DEFAULT, "Collection.Items"), client.read(item)), ([item], b"value")
    )
    (row,) = world.listed()
    same(row["attributes"], attributes)


def test_an_item_needs_no_properties(world):
    client = world.serve()
    arguments = "a{sv}(oayays)b", {}, client.session.wrap(b"value"), False
    item, _ = client.call(DEFAULT, "Collection.CreateItem", *arguments)
    same((client.get(item, "Item.Attributes"), client.read(item)), ({}, b"value"))


def test_changes_to_an_item_are_kept_and_signalled(world):
    client, listener = world.serve(), world.connect()
    item = client.store({"a": "1"}, b"old")
    listener.hears(LOGIN, "ItemCreated", item)
    created = client.get(item, "Item.Created")
    until(lambda: time.time() >= created + 1, "the next second")
    client.write(item, b"new", "text/x-new")
    listener.hears(LOGIN, "ItemChanged", item)
    client.set(item, "Item.Label", "s", "renamed")
    listener.hears(LOGIN, "ItemChanged", item)
    client.set(item, "Item.Attributes", "a{ss}", {"b": "2"})
    listener.hears(LOGIN, "ItemChanged", item)

    client, listener = world.restart(), world.connect()
    same(client.secret(item)[2:], (b"new", "text/x-new"))
    found = client.get_all(item, "Item")
    same((found["Label"], found["Created"]), ("renamed", created))
    assert found["Modified"] > created
    same((client.search(a="1"), client.search(b="2")), (([], []), ([item], [])))
    same(client.call(item, "Item.Delete"), NONE)
    listener.hears(LOGIN, "ItemDeleted", item)
    for use in (client.read, lambda item: client.call(item, "Item.Delete")):
        with refused(*ABSENT):
            use(item)
    assert client.store({"b": "2"}, b"another") != item


def test_libsecrets_cached_properties_are_told_of_changes(world):
    client, listener = world.serve(), world.connect()
    item = client.store({}, b"")
    client.set(item, "Item.Label", "s", "renamed")
    client.set(LOGIN, "Collection.Label", "s", "renamed")
    for path in (item, LOGIN):
        changed, invalidated = {}, []
        while "Label" not in (*changed, *invalidated):
            _, changed, invalidated = listener.hears(path, "PropertiesChanged")


def test_replacing_takes_only_the_same_attributes(world):
    client = world.serve()
    wide = client.store({"a": "1", "b": "2"}, b"wide")
    item = client.store({"a": "1"}, b"first")
    same(client.store({"a": "1"}, b"second", label="second"), item)
    client.hears(LOGIN, "ItemChanged", item)
    same(client.get(item, "Item.Label"), "second")
    twin = client.store({"a": "1"}, b"twin", replace=False)
    expected = {wide: b"wide", item: b"second", twin: b"twin"}
    same((len(expected), client.read_all(*client.search(a="1")[0])), (3, expected))


def test_a_search_matches_each_attribute_exactly(world):
    client = world.serve()
    work = client.create_collection("Work")
    one = client.store({"user": "me", "host": "a"}, b"1")
    two = client.store({"user": "me", "host": "é", "note": ""}, b"2")
    three = client.store({"user": "me", "host": "a"}, b"3", work)
    for query, expected in (
        ({}, [one, two, three]),
        ({"user": "me", "host": "a"}, [one, three]),
        ({"note": ""}, [two]),
        ({"host": "é"}, [two]),
        ({"host": "e\u0301"}, []),
        ({"user": "ME"}, []),
        ({"user": "m%"}, []),
        ({"user": "me", "port": "1"}, []),
    ):
        same((query, client.search(**query)), (query, (sorted(expected), [])))
    same(client.search_in(DEFAULT, host="a"), [one])
    same(client.search_in(work), [three])
    client.call(two, "Item.Delete")
    same(client.read_all(one, two, three), {one: b"1", three: b"3"})


def test_the_keychains_other_items_are_not_served(world):
    world.ok("secret set --service api --account me", data=b"value")
    same(world.serve().search(), ([], []))


def test_a_collection_is_made_renamed_and_deleted(world):
    client, listener, start = world.serve(), world.connect(), int(time.time())
    work = client.create_collection("Zoë's work / 1")
    listener.hears(ROOT, "CollectionCreated", work)
    twin = client.create_collection("Zoë's work / 1")
    found = client.get_all(work, "Collection")
    same((found["Label"], found["Locked"]), ("Zoë's work / 1", False))
    assert start <= found["Created"] <= found["Modified"] <= time.time(), found
    item, kept = client.store({}, b"value", work), client.store({}, b"kept", twin)
    listener.hears(work, "ItemCreated", item)
    client.set(work, "Collection.Label", "s", "Renamed")
    listener.hears(ROOT, "CollectionChanged", work)

    client, listener = world.restart(), world.connect()
    same(sorted(client.get(ROOT, "Service.Collections")), sorted([LOGIN, work, twin]))
    same(
        (client.get(work, "Collection.Label"), client.read(item)), ("Renamed", b"value")
    )
    client.settle(None, client.call(work, "Collection.Delete"))
    listener.hears(ROOT, "CollectionDeleted", work)
    same(sorted(client.get(ROOT, "Service.Collections")), sorted([LOGIN, twin]))
    same((client.search(), len(world.listed())), (([kept], []), 1))
    with refused(*ABSENT):
        client.store({}, b"value", work)


def test_aliases(world):
    client = world.serve()
    work = client.create_collection("Work", "work")
    same(client.create_collection("Again", "work"), work)
    same(client.create_collection("Default", "default"), LOGIN)
    client.service("SetAlias", "so", "default", work)
    with refused(*ABSENT):
        client.service("SetAlias", "so", "other", f"{ROOT}/collection/unknown")

    client = world.restart()
    item = client.store({}, b"value", DEFAULT)
    same(client.get(work, "Collection.Items"), [item])
    same(client.search_in(f"{ROOT}/aliases/work"), [item])
    client.service("SetAlias", "so", "work", NONE)
    same(client.alias("work"), NONE)
    with refused(*ABSENT):
        client.search_in(f"{ROOT}/aliases/work")
    client.settle(None, client.call(work, "Collection.Delete"))
    same(client.alias("default"), LOGIN)


def test_wrong_calls_are_refused(world):
    client = world.serve()
    item = client.store({"a": "1"}, b"value")
    before = client.get_all(item, "Item")
    for member, signature, value in (
        ("Item.Locked", "b", True),
        ("Item.Created", "t", 1),
        ("Item.Label", "u", 1),
        ("Item.Attributes", "s", ""),
        ("Item.Unknown", "s", ""),
    ):
        with refused():
            client.set(item, member, signature, value)
    with refused(INVALID):
        client.service("SearchItems", "s", "text")
    with refused():
        properties = {f"{SECRET}.Item.Attributes": ("s", "text")}
        arguments = "a{sv}(oayays)b", properties, client.session.wrap(b""), True
        client.call(DEFAULT, "Collection.CreateItem", *arguments)
    for path in (f"{LOGIN}/unknown", f"{item}/below", f"{ROOT}/collection/unknown/1"):
        with refused(*ABSENT):
            client.read(path)
    same((client.search(), client.get_all(item, "Item")), (([item], []), before))


def test_a_warm_read_sends_no_tpm_command(world):
    client = world.serve()
    items = [client.store({"n": str(n)}, b"%d" % n) for n in range(3)]
    client = world.restart()
    client.read(items[0])
    until(lambda: not world.tpm.loaded(), "the agent to unload its key")
    with intercepting(world.tpm.socket) as relay:
        other = world.connect()
        for n, item in enumerate(items):
            same((other.search(n=str(n)), other.read(item)), (([item], []), b"%d" % n))
    same(relay.exchanges, [])


def test_a_client_is_held_to_its_limits(world):
    client, limit = world.serve(), f"{DBUS}.Error.LimitsExceeded"
    # It has one session already.
    for _ in range(4095):
        client.service("OpenSession", "sv", "plain", ("s", ""))
    with refused(limit):
        client.service("OpenSession", "sv", "plain", ("s", ""))
    with refused(limit):
        client.service("Lock", "ao", [NONE] * (1 << 18))
    same(client.read(client.store({}, b"value")), b"value")
