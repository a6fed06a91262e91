"""The agent as a process: its flags, the bus's name, its log and its end."""

import json

from client import same
from harness.machine import expect
from harness.processes import PATIENCE


def test_the_name_is_not_taken_from_gnome_keyring(world):
    client = world.serve_gnome_keyring()
    item = client.store({"a": "1"}, b"value")
    expect(world.run("agent --secret-service"), 4)
    same((world.bus.owner(), client.read(item)), (world.provider.process.pid, b"value"))


def test_the_name_is_not_taken_from_another_agent(world):
    world.serve()
    expect(world.run("agent --secret-service"), 4)
    same(world.bus.owner(), world.provider.process.pid)
    same(world.stop(), 0)


def test_a_confined_agent_serves_no_keyring(world):
    for flags in ("-k device", "--group work", f"--wallet {'A' * 43}"):
        expect(world.run(f"agent --secret-service {flags}"), 2)


def test_the_agent_needs_a_bus(world):
    address = f"unix:path={world / 'no-bus'}"
    expect(world.run("agent --secret-service", DBUS_SESSION_BUS_ADDRESS=address), 8)


def test_the_agent_ends_with_its_bus(world):
    world.serve()
    world.bus.stop()
    assert world.provider.process.wait(PATIENCE) >= 0


def test_each_use_is_logged_and_no_value_is_written_in_clear(world):
    def uses():
        lines = world.log().splitlines()
        return len([json.loads(line) for line in lines if line.startswith("{")])

    client, value = world.serve(), b"a value to look for"
    item = client.store({"a": "1"}, value)
    for _ in range(10):
        client.read(item)
    client.call(client.store({"a": "2"}, value), "Item.Delete")
    world.stop()
    assert uses() >= 13
    for file in world.folder.rglob("*"):
        assert not file.is_file() or value not in file.read_bytes(), file
