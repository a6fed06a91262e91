"""The lock state follows the session: the packaged PAM module under sshd, and the agent under logind.

The runner's own logins use a key, so they make a session and unlock nothing.
"""

import functools
import json

from accounts import Account, alice, root
from guest import guest
from harness.machine import expect
from harness.processes import until

from checks.power import BIOS, await_end_of

LOGIND = "org.freedesktop.login1"
SECRETS = "org.freedesktop.secrets"
SECRET_SERVICE = "enclave-secret-service.service"
PROMPT = "password:"

lena = Account("lena")
# Using this makes no session.
outside = lena.in_system_unit()


@functools.cache
def enable():
    lena.create("tss")
    lena.write("passcode", lena.password)
    lena.set_passcode()
    lena.key("first", "--accessible after-first-unlock")
    lena.key("open", "--accessible when-unlocked")
    lena.ok("login enable --passcode-file passcode")


def agent_is_watching():
    call = f"busctl --json=short call {LOGIND} /org/freedesktop/login1"
    reply = root.tool(call, f"{LOGIND}.Manager", "ListInhibitors")
    (inhibitors,) = json.loads(reply)["data"]
    user = int(root.tool("id -u", lena.name))
    return any(
        "sleep" in what and (mode, owner) == ("delay", user)
        for what, _, _, mode, owner, _ in inhibitors
    )


def begin_locked():
    """With the runner's session open, and the agent running."""
    enable()
    lena.unlock()
    lena.ok("lock")
    until(agent_is_watching, "the agent's inhibitor")


def start_login(command):
    words = ["ssh", "-o", "BatchMode=no", "-o", "PreferredAuthentications=password"]
    return root.spawn([*words, f"{lena.name}@localhost", command], has_terminal=True)


def is_unlocked():
    return outside.report("status")["unlocked"]


def log_in():
    """On an emulated processor, the unlock may end after the login."""
    expect(start_login("true").answer(PROMPT, lena.password).finish())
    until(is_unlocked, "the unlock")


def locks():
    until(lambda: not is_unlocked(), "the lock")
    outside.cannot_sign("open", 6)
    outside.signs("first")


def await_module():
    search = ["pgrep", "--euid", lena.name, "--full", "__login|passwd|unix_chkpwd"]
    until(lambda: root.execute(search).returncode == 1, "the module's child")


def state_of(user, question, unit):
    return user.execute(["systemctl", "--user", question, unit]).stdout.strip()


def test_a_password_login_unlocks_and_a_key_login_does_not():
    begin_locked()
    assert state_of(lena, "is-enabled", "enclave-agent.service") == "enabled"
    root.tool(f"ssh -i /etc/ssh/root_key {lena.name}@localhost true")
    lena.cannot_sign("open", 6)
    log_in()
    # That login has ended, but it was not her last.
    lena.signs("open")
    status = lena.report("status")
    assert status["login"] and status["loginProblem"] is None, status


def test_three_mistyped_logins_cost_no_try():
    begin_locked()
    tries = guest.chip.tries_spent()
    # In one connection, since Debian 13's sshd shuts out an address after three that fail.
    login = start_login("true")
    for number in range(3):
        login.answer(PROMPT, f"{lena.password}{number}")
    expect(login.finish(), 255, "Permission denied")
    await_module()
    assert guest.chip.tries_spent() <= tries
    assert lena.report("status")["loginProblem"] is None
    lena.cannot_sign("open", 6)
    log_in()


def test_lock_session_locks():
    begin_locked()
    log_in()
    root.tool("loginctl lock-session", lena.tool("printenv XDG_SESSION_ID").strip())
    locks()
    log_in()
    lena.signs("open")


def test_the_locked_hint_locks():
    begin_locked()
    log_in()
    session = f"{LOGIND} /org/freedesktop/login1/session/self {LOGIND}.Session"
    lena.tool(f"busctl call {session} SetLockedHint b true")
    try:
        locks()
        # A screen locker checks the password before it clears the hint.
        log_in()
    finally:
        lena.tool(f"busctl call {session} SetLockedHint b false")
    lena.signs("open")


def test_passwd_keeps_the_keys_working():
    begin_locked()
    tries, new = guest.chip.tries_spent(), "quite another 8 words"
    lena.tool("passwd", data=f"{lena.password}\n{new}\n{new}\n")
    lena.password = new
    lena.write("passcode", new)
    await_module()
    assert lena.report("status")["loginProblem"] is None
    # This takes the new passcode.
    begin_locked()
    log_in()
    lena.signs("open")
    lena.signs("first")
    assert guest.chip.tries_spent() <= tries


def test_the_last_logout_locks_and_a_first_login_unlocks():
    def has_no_manager():
        unit = f"user@{root.tool('id -u', lena.name).strip()}.service"
        state = root.tool("systemctl show --value -p ActiveState", unit).strip()
        return state in ("inactive", "failed")

    begin_locked()
    log_in()
    lena.log_in_again()
    locks()

    # Now the module runs before there is a session, an agent or a runtime folder.
    until(has_no_manager, "the end of her manager")
    login = start_login("echo Inside >&2; exec cat").answer(PROMPT, lena.password)
    try:
        login.sees("Inside")
        until(is_unlocked, "the unlock")
        until(agent_is_watching, "the agent's inhibitor")
        outside.signs("open")
    finally:
        login.kill()
        login.finish()
    locks()


def test_the_agents_socket_serves_a_client():
    key = alice.key("plain")
    alice.ok(f"key public {key} --format ssh -o {key}.pub --force")
    for unit in ("enclave-agent.socket", "enclave-agent.service"):
        assert state_of(alice, "is-enabled", unit) == "disabled"
    folder = alice.tool("printenv XDG_RUNTIME_DIR").strip() + "/enclave-agent"
    alice.tool("systemctl --user start enclave-agent.socket")
    try:
        assert state_of(alice, "is-active", "enclave-agent.service") == "inactive"
        # With no home of its own, the client can only sign through the agent.
        variables = f"ENCLAVE_AGENT={folder}/agent.sock", "ENCLAVE_HOME=/nowhere"
        alice.using("env", *variables, "enclave").signs(key)
        assert state_of(alice, "is-active", "enclave-agent.service") == "active"
        alice.tool(f"env SSH_AUTH_SOCK={folder}/ssh.sock ssh-add -T {key}.pub")
    finally:
        alice.tool("systemctl --user stop enclave-agent.service enclave-agent.socket")


def test_the_secret_service_is_off_until_it_is_started():
    def names():
        """Those that have an owner, and those that the bus could start."""
        return alice.tool("busctl --user list --full --no-legend")

    assert state_of(alice, "is-enabled", SECRET_SERVICE) == "disabled"
    assert SECRETS not in names()
    alice.tool("systemctl --user start", SECRET_SERVICE)
    try:
        assert SECRETS in names()
    finally:
        alice.tool("systemctl --user stop", SECRET_SERVICE)


# Last here, since the guest cannot restart in good order after it.
def test_a_suspend_locks():
    guest.need(BIOS)
    begin_locked()
    log_in()
    guest.suspend()
    # No waiting: the agent has held the suspend back until it had locked.
    outside.cannot_sign("open", 6)
    await_end_of("suspend")
    outside.signs("first")
    until(agent_is_watching, "a new inhibitor")
    log_in()
    lena.signs("open")
