"""Biometry, through PAM, fprintd and libfprint's virtual reader."""

import contextlib
import shutil
import subprocess
from pathlib import Path

from harness.machine import expect
from harness.processes import PATIENCE, accepts, until
from processes import running
from stack import (
    PASSCODE,
    PLACE,
    READER,
    USERS,
    alice,
    bob,
    fprintd,
    service,
    touch,
    tpm,
)

PAM = Path("/etc/pam.d/enclave-biometry")
CHECKER = "__check-finger"


@contextlib.contextmanager
def replaced(path, text):
    original = path.read_text()
    path.unlink() if text is None else path.write_text(text)
    try:
        yield
    finally:
        path.write_text(original)


def fails_to_match(terminal):
    for _ in range(3):
        terminal.sees(PLACE)
        touch("a-stranger")
    assert terminal.ends(5, "not recognised").stdout == ""


def test_the_enrolled_finger_signs_and_is_logged():
    alice.signs_by_finger(alice.key("finger", "biometry"))
    last = service.log.read_text().splitlines()[-1]
    assert str(alice.uid) in last and "finger" in last and "sign" in last, last


def test_another_finger_exits_5():
    fails_to_match(alice.sign(alice.key("finger", "biometry")))


def test_only_the_enrolled_finger_opens_a_wallet():
    line = "wallet create coins message --require biometry --no-recovery"
    terminal = alice.terminal(line).sees(PLACE)
    touch(alice.finger)
    terminal.ends(0)
    terminal = alice.terminal("wallet open coins").sees(PLACE)
    touch(alice.finger)
    assert terminal.ends(0).stdout == "pay 5 coins"
    fails_to_match(alice.terminal("wallet open coins"))


def test_a_login_password_never_passes_biometry():
    key = alice.key("finger", "biometry")
    terminal = alice.sign(key).sees(PLACE).type(alice.password + "\n")
    terminal.sees(alice.password).type("\x03").ends(6)
    with replaced(Path("/etc/pam.d/other"), "auth required pam_permit.so\n"):
        for text in [
            None,
            "# empty\n",
            "auth required pam_unix.so\n",
            "auth sufficient pam_unix.so\nauth required pam_fprintd.so\n",
            "auth required pam_fprintd.so\n@include other\n",
        ]:
            with replaced(PAM, text):
                assert "Password" not in alice.sign(key).ends(8, str(PAM)).stderr


def test_ctrl_c_exits_6_and_frees_the_reader():
    key = alice.key("finger", "biometry")
    alice.sign(key).sees(PLACE).type("\x03").ends(6, "cancelled")
    alice.signs_by_finger(key)


def test_a_client_that_dies_has_its_fingerprint_prompt_withdrawn():
    key = alice.key("finger", "biometry")
    terminal = alice.sign(key).sees(PLACE)
    assert running(CHECKER)
    terminal.process.kill()
    until(lambda: not running(CHECKER), "PAM to end")
    alice.signs_by_finger(key)


def test_others_work_while_a_finger_is_awaited():
    key = alice.key("finger", "biometry")
    waiting = alice.sign(key).sees(PLACE)
    for user in USERS:
        user.verify("plain", user.sign(user.key("plain", "none")).ends(0))
    terminal = bob.sign(bob.key("present", "user-presence")).asks("Password:")
    bob.verify("present", terminal.type(bob.password + "\n").ends(0))
    touch(alice.finger)
    alice.verify(key, waiting.ends(0))


def test_no_print_no_finger_and_a_busy_or_missing_reader_are_told_apart():
    expect(bob.run("key create none --require biometry"), 12, "no enrolled fingerprint")
    key = alice.key("finger", "biometry")
    with replaced(PAM, "auth required pam_fprintd.so timeout=10\n"):
        terminal = alice.sign(key)
        terminal.process.wait(10 + PATIENCE)
        terminal.ends(8, "No finger was put on the reader in time")
    with subprocess.Popen(
        ["fprintd-verify", alice.name], stdout=subprocess.PIPE
    ) as other:
        try:
            until(lambda: accepts(READER), "the reader to be claimed")
            alice.sign(key).ends(8, "reader is in use")
        finally:
            other.kill()
    fprintd.stop()
    fprintd.start(["env", "-u", "FP_VIRTUAL_DEVICE_STORAGE", *fprintd.command])
    try:
        alice.sign(key).ends(8, "no fingerprint reader")
    finally:
        fprintd.stop()
        fprintd.start()
        # The virtual reader has forgotten its prints.
        shutil.rmtree(f"/var/lib/fprint/{alice.name}")
        alice.enrol("right-index-finger", alice.finger)


def test_a_new_or_renewed_print_ends_current_set_keys_alone():
    anyone = alice.key("finger", "biometry")
    before = alice.key("before", "biometry-current-set")
    # A scan must not count as a change.
    alice.signs_by_finger(before)
    alice.signs_by_finger(before)
    alice.enrol("left-thumb", "thumb")
    alice.sign(before).ends(12, "fingerprints have changed")
    alice.signs_by_finger(anyone, "thumb")

    between = alice.key("between", "biometry-current-set")
    alice.signs_by_finger(between)
    alice.enrol("left-thumb", "another-thumb", again=True)
    alice.sign(between).ends(12, "fingerprints have changed")
    alice.signs_by_finger(anyone)


def test_after_a_reboot_the_passcode_is_wanted_once():
    key = alice.key("finger", "biometry")
    tpm.stop()
    tpm.start()
    try:
        # The tokens are still there, as if a thief had copied them.
        signing = alice.start(alice.words(f"sign -k {key} message"))
        # A touch before the prompt could go to the last test's claim on the reader.
        assert any(PLACE in line for line in signing.stderr)
        touch(alice.finger)
        expect(alice.finish(signing), 6, "passcode")
        for user in USERS:
            user.forget_tokens()
        alice.sign(key).asks("Passcode:").type("\x03").ends(6, "restart")
        terminal = alice.sign(key).asks("Passcode:").type(PASSCODE + "\n").sees(PLACE)
        touch(alice.finger)
        alice.verify(key, terminal.ends(0))
        alice.signs_by_finger(key)
    finally:
        for user in USERS:
            expect(user.run("unlock --passcode-file passcode"), 0)


def test_passcode_and_biometry_wants_both():
    key = alice.key("both", "passcode,biometry")
    for passcode, status in [(PASSCODE, 0), ("a guess", 5)]:
        (alice.folder / "given").write_text(passcode)
        terminal = alice.sign(key, "--passcode-file", "given").sees(PLACE)
        touch(alice.finger)
        terminal.ends(status)
    fails_to_match(alice.sign(key, "--passcode-file", "passcode"))


def test_passcode_or_biometry_takes_either():
    key = alice.key("either", "passcode,biometry --any")
    alice.signs_by_finger(key)
    alice.verify(key, alice.sign(key, "--passcode-file", "passcode").ends(0))


def test_one_users_finger_does_not_open_anothers_key():
    key = alice.key("finger", "biometry")
    bob.enrol("right-index-finger", bob.finger)
    try:
        terminal = alice.sign(key)
        for _ in range(3):
            terminal.sees(PLACE)
            touch(bob.finger)
        terminal.ends(5)
        shutil.copytree(alice.folder / "enclave", bob.folder / "stolen")
        subprocess.run(["chown", "-R", bob.name, bob.folder / "stolen"], check=True)
        flags = ["--home", "stolen", "--passcode-file", "passcode"]
        bob.sign(key, *flags).ends(12, f"Only the user with ID {alice.uid}")
    finally:
        shutil.rmtree(f"/var/lib/fprint/{bob.name}")
        # The passcode in the copied home has replaced her token.
        expect(alice.run("unlock --passcode-file passcode"), 0)


def test_with_no_terminal_a_dialog_shows_the_notices_and_is_closed():
    key = alice.key("finger", "biometry")
    askpass, notice = alice.folder / "askpass", alice.folder / "notice"
    askpass.write_text('#!/bin/sh\necho "$SSH_ASKPASS_PROMPT $1" >notice\nsleep 600\n')
    askpass.chmod(0o755)
    signing = alice.start(
        alice.words(f"sign -k {key} message --encoding hex"),
        {"ENCLAVE_ASKPASS": str(askpass)},
    )
    until(lambda: notice.exists() and PLACE in notice.read_text(), "the notice")
    text = notice.read_text()
    assert text.startswith("none ") and "/usr/local/bin/enclave" in text, text
    until(lambda: running("sleep"), "the dialog")
    touch(alice.finger)
    alice.verify(key, expect(alice.finish(signing), 0))
    until(lambda: not running("sleep"), "the dialog to close")
