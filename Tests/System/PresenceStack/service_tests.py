"""Starting and stopping the service, its key, and its units."""

import hashlib
import os
import subprocess
from pathlib import Path

from harness.machine import expect
from harness.processes import accepts, until
from processes import running
from stack import (
    CONFINED,
    PASSCODE,
    PLACE,
    SERVICE,
    SOCKET,
    UNITS,
    alice,
    bob,
    root,
    service,
)

KEY = Path("/var/lib/enclave-presenced/key")
FIX = "systemctl enable --now enclave-presenced.socket"


def run(*command, user=root):
    return user.execute(list(command))


def test_with_the_service_stopped_only_the_passcode_works():
    finger, present = (
        alice.key("finger", "biometry"),
        alice.key("present", "user-presence"),
    )
    waiting = alice.sign(finger).sees(PLACE)
    assert service.stop() == 0
    waiting.ends(8)
    until(lambda: not running("__check-finger"), "PAM to end")
    for _ in ("a stale socket", "no socket"):
        alice.sign(finger).ends(8, FIX)
        expect(alice.run("key create late --require biometry"), 8, FIX)
        terminal = alice.sign(present).asks("Passcode:").type(PASSCODE + "\n")
        alice.verify(present, terminal.ends(0))
        Path(SOCKET).unlink(missing_ok=True)


def test_a_live_socket_is_kept_and_a_stale_one_replaced():
    key = alice.key("finger", "biometry")
    expect(run(SERVICE), 4, "Another program is listening")
    expect(run(SERVICE, "--socket", alice.folder / "message"), 4, "not a socket")
    assert accepts(SOCKET)
    service.process.kill()
    service.process.wait()
    service.start()
    alice.signs_by_finger(key)


def test_socket_activation():
    key = alice.key("finger", "biometry")
    service.stop()
    os.unlink(SOCKET)
    service.start(["systemd-socket-activate", "--listen", SOCKET, *CONFINED])
    try:
        os.chmod(SOCKET, 0o666)
        alice.signs_by_finger(key)
        assert "Listening at the socket from systemd" in service.log.read_text()
    finally:
        service.stop()


def test_a_listener_that_is_not_root_is_not_believed():
    key = alice.key("finger", "biometry")
    service.stop()
    os.unlink(SOCKET)
    folder = Path(SOCKET).parent
    folder.chmod(0o777)
    script = (
        f"import socket; s = socket.socket(socket.AF_UNIX); s.bind('{SOCKET}'); "
        "s.listen(); input()"
    )
    command = ["/usr/bin/python3", "-c", script]
    with subprocess.Popen(
        command, stdin=subprocess.PIPE, umask=0, **bob.setting()
    ) as other:
        try:
            until(lambda: accepts(SOCKET), "the listener")
            expect(
                alice.run("key create late --require biometry"), 8, "not run as root"
            )
            alice.sign(key).ends(8, "not run as root")
        finally:
            other.kill()
            folder.chmod(0o755)
            os.unlink(SOCKET)


def test_only_root_can_start_it_and_anyone_can_ask_for_help():
    expect(run(SERVICE, user=bob), 8, "has to run as root")
    expect(run(SERVICE, "--approve"), 2, "--approve")
    assert "--socket" in expect(run(SERVICE, "--help", user=bob), 0).stdout
    assert run(SERVICE, "--version").stdout.split()[1] in bob.run("--version").stdout


def test_a_key_that_cannot_be_used_is_never_replaced():
    key, good = alice.key("finger", "biometry"), KEY.read_bytes()
    assert (KEY.stat().st_mode & 0o777, KEY.parent.stat().st_mode & 0o777) == (
        0o600,
        0o700,
    )
    service.stop()
    newer = b"\x02" + good[1:33]
    try:
        for content, phrase in [
            (b"", "damaged"),
            (good[:-1], "damaged"),
            (good[:5] + bytes([good[5] ^ 1]) + good[6:], "damaged"),
            (newer + hashlib.sha256(newer).digest(), "format version 2"),
        ]:
            KEY.write_bytes(content)
            expect(run(SERVICE), 10, phrase)
            assert KEY.read_bytes() == content
        KEY.chmod(0o644)
        expect(run(SERVICE), 11, "chmod 600")
        KEY.unlink()
        KEY.symlink_to("on-a-disk-that-is-not-mounted")
        assert run(SERVICE).returncode != 0 and not KEY.exists()
    finally:
        KEY.unlink()
        KEY.touch(0o600)
        KEY.write_bytes(good)
    service.start()
    alice.signs_by_finger(key)


def test_systemd_accepts_the_units_and_rates_them_confined():
    units = [UNITS / f"enclave-presenced.{kind}" for kind in ("socket", "service")]
    assert "enclave" not in expect(run("systemd-analyze", "verify", *units), 0).stderr
    expect(
        run(
            "systemd-analyze", "security", "--offline=true", "--threshold=20", units[1]
        ),
        0,
    )
