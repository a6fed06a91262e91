"""Real programs, each used as its own manual says."""

import json
import sys
from pathlib import Path

from client import same
from harness import REPOSITORY, Skipped
from harness.bus import unpacked
from harness.machine import expect

GIT_HELPER = Path("/usr/share/doc/git/contrib/credential/libsecret")


def test_secretstorage_passes_its_own_suite(world):
    world.serve()
    suite = REPOSITORY / ".build/secretstorage/tests/run_tests.py"
    said = expect(world.execute([sys.executable, "-B", suite])).stderr
    # The rest are skipped, since they need SecretStorage's own mock of a provider.
    assert said.count(b"... ok") >= 20, said[-200:]


def test_chromium_finds_its_key_again(world):
    def start(client):
        world.tool(
            "chromium --headless --no-sandbox --disable-gpu --no-proxy-server",
            *("--disable-background-networking", "--password-store=gnome-libsecret"),
            *("--host-resolver-rules=MAP * ~NOTFOUND", "--user-data-dir=profile"),
            *("--dump-dom", "about:blank"),
        )
        (item,), _ = client.search(application="chromium")
        return client.read(item)

    key = start(world.serve())
    assert key
    same(start(world.restart()), key)


def test_secret_tool(world):
    world.serve()
    attributes = "service", "example", "account", "me"
    for value in (b"first", b"second"):
        world.tool("secret-tool store --label", "Zoë token", *attributes, data=value)
    same(world.tool("secret-tool lookup account me service example"), b"second")
    found = world.tool("secret-tool search --all service example").decode()
    same(found.count("label = Zoë token"), 1)
    world.tool("secret-tool clear service example")
    result = world.execute(["secret-tool", "lookup", *attributes])
    same((result.returncode, result.stdout, result.stderr), (1, b"", b""))


def test_secret_tool_unlocks_through_a_prompt(world):
    world.set_passcode()
    client = world.serve()
    client.create_collection("Work", "work")
    store = "secret-tool store --label token --collection work service example"
    world.answer()
    world.ok("lock")
    world.tool(store, data=b"value")
    world.ok("lock")
    same(world.tool("secret-tool lookup service example"), b"value")
    same(len(world.prompts()), 2)


def test_python_keyring(world):
    def keyring(line, data=b""):
        backend = "--keyring-backend", "keyring.backends.SecretService.Keyring"
        command = [sys.executable, "-m", "keyring", *backend, *line.split()]
        return world.execute(command, data)

    world.serve()
    expect(keyring("set example me", "pässword\n".encode()))
    same(expect(keyring("get example me")).stdout.decode(), "pässword\n")
    expect(keyring("del example me"))
    same(expect(keyring("get example me"), 1).stderr, b"")


def test_git_with_its_libsecret_helper(world):
    def git(verb, lines=b""):
        helper = f"credential.helper={world / 'helper'}"
        command = ["git", "-c", helper, "credential", verb]
        request = b"protocol=https\nhost=git.example\n" + lines
        return world.execute(command, request, GIT_CONFIG_NOSYSTEM="1")

    # Debian ships it as source.
    source = GIT_HELPER / "git-credential-libsecret.c"
    if not source.is_file():
        raise Skipped(f"there is no {source}")
    flags = world.tool("pkg-config --cflags --libs libsecret-1").decode().split()
    world.tool("cc -w -o helper", source, *flags)
    world.serve()
    credential = b"username=me\npassword=token\n"
    expect(git("approve", credential))
    assert credential in expect(git("fill")).stdout
    expect(git("reject", credential))
    expect(git("fill"), 128, "could not read Username")


def test_dockers_helper(world):
    def docker(verb, data=b"", status=0):
        helper = unpacked("docker-credential-secretservice", "docker-helper")
        return expect(world.execute([*helper, verb], data), status).stdout

    world.serve()
    entry = {"ServerURL": "registry.example", "Username": "me", "Secret": "token"}
    docker("store", json.dumps(entry).encode())
    same(json.loads(docker("get", b"registry.example")), entry)
    same(json.loads(docker("list")), {"registry.example": "me"})
    docker("erase", b"registry.example")
    assert b"not found" in docker("get", b"registry.example", 1)
