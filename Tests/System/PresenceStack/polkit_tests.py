"""User presence, through polkitd and its text agent."""

import signal
import socket
from pathlib import Path

from harness.machine import expect
from harness.processes import until
from processes import running
from stack import PASSCODE, SOCKET, alice, bob, polkit


def prompt(user, *words):
    return user.sign(user.key("present", "user-presence"), *words).asks("Password:")


def prompt_is_withdrawn():
    until(lambda: not running("pkcheck") + running("pkttyagent"), "the prompt to go")


def test_the_login_password_passes_user_presence_each_time():
    for _ in range(2):
        result = prompt(alice).type(alice.password + "\n").ends(0)
        alice.verify("present", result)
        assert alice.password not in result.stderr
        assert not running("pkttyagent")


def test_a_wrong_password_exits_5():
    for wrong in (bob.password, PASSCODE):
        assert prompt(alice).type(wrong + "\n").ends(5).stdout == ""


def test_ctrl_c_or_ctrl_d_at_the_password_exits_6():
    for keys in ("half a pass\x03", "\x04"):
        prompt(alice).type(keys).ends(6, "cancelled")
        prompt_is_withdrawn()


def test_the_prompt_is_plain_text_that_names_what_is_approved():
    reason = "rent \x1b[2J\x07\r\n\u202e $(prompt) é"
    shown = prompt(alice, "--reason", reason).type("\x03").ends(6).stderr
    for part in ("/usr/local/bin/enclave", "sign", "present", "rent", "$(prompt) é"):
        assert part in shown, shown
    for control in ("\x1b[2J", "\x07", "\u202e"):
        assert control not in shown, repr(shown)


def test_the_prompt_has_no_markup_and_says_what_is_granted_first():
    shown = prompt(alice, "--reason", "AT&T <!--").type("\x03").ends(6).stderr
    assert 'Its reason: "AT\uff06T \uff1c!--"' in shown, shown
    assert shown.index("asks to sign") < shown.index("/usr/local/bin/enclave"), shown


def test_a_client_that_dies_has_its_password_prompt_withdrawn():
    terminal = prompt(alice).type("half a pass")
    terminal.process.terminate()
    terminal.ends(-signal.SIGTERM)
    prompt_is_withdrawn()
    terminal = prompt(alice)
    assert running("pkcheck")
    terminal.process.kill()
    prompt_is_withdrawn()


def test_two_users_are_prompted_at_once():
    first = prompt(alice)
    bob.verify("present", prompt(bob).type(bob.password + "\n").ends(0))
    alice.verify("present", first.type(alice.password + "\n").ends(0))


def test_with_no_agent_and_no_terminal_it_exits_6():
    key = alice.key("present", "user-presence")
    expect(alice.run(f"sign -k {key} message"), 6)


def test_a_rule_that_approves_without_a_prompt_is_no_presence():
    key = alice.key("present", "user-presence")
    rule = Path("/etc/polkit-1/rules.d/00-anything.rules")
    polkit.stop()
    rule.write_text("polkit.addRule(function () { return polkit.Result.YES; });")
    try:
        polkit.start()
        alice.sign(key).asks("Passcode:").type("\x03").ends(6)
    finally:
        polkit.stop()
        rule.unlink()


def test_root_is_not_offered_the_prompt():
    # Spoken directly, since a passcode would leave tokens in root's own keyring.
    describe_presence = b"\x01\x01\x00\x0b\x01\x00\x08presence"
    with socket.socket(socket.AF_UNIX) as connection:
        connection.connect(SOCKET)
        connection.sendall(describe_presence)
        assert b"approves root without a prompt" in connection.recv(4096)
