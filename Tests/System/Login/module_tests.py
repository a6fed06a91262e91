"""When the module runs the command, and how. A recorder takes the command's place."""

import ctypes
import signal

from harness.machine import expect
from stack import (
    AUTHENTICATION_ERROR,
    CHANGE_EXPIRED,
    ENCLAVE,
    EXTRA_GROUP,
    FINGER,
    KEYCTL,
    MISTYPED,
    MODULE,
    NEW_PASSWORD,
    PASSWORD,
    PERMISSION_DENIED,
    RECORDER,
    SILENT,
    SUCCESS,
    UNIX,
    USERS_GROUP,
    User,
    all_said,
    either_of,
    options,
    recording,
    root,
    stack,
)

UNLOCK = [("unlock", PASSWORD)]
CHANGE = [("change", f"{PASSWORD}\0{NEW_PASSWORD}")]
RESET = [("reset", "")]
JOIN_SESSION_KEYRING = 1


def ids(real, effective=None, saved=None):
    return "--ids", *(
        str(real if id is None else id) for id in (real, effective, saved)
    )


def test_it_exports_only_its_three_functions():
    symbols = root.tool("nm --dynamic --defined-only --format=just-symbols", MODULE)
    assert symbols.split() == [
        "pam_sm_authenticate",
        "pam_sm_chauthtok",
        "pam_sm_setcred",
    ]


@recording()
def test_each_kind_of_login_unlocks_once():
    user = User().opt_in()
    for service in ("login", "sshd", "gdm-password", "lightdm", "sddm"):
        calls = ("authenticate", "acct_mgmt", "setcred")
        assert user.host(service, [PASSWORD], *calls)["results"] == [SUCCESS] * 3
        assert user.requests() == UNLOCK, service


@recording()
def test_screen_lockers_unlock_as_the_user_or_set_user_id():
    user = User().opt_in()
    for service, words in [
        ("any-locker", ids(user.uid)),
        ("any-locker", ("setcred", *ids(user.uid))),
        ("physlock", ids(user.uid, 0, 0)),
        ("xscreensaver", ids(user.uid, user.uid, 0)),
    ]:
        reply = user.host(service, [PASSWORD], "authenticate", *words)
        assert set(reply["results"]) == {SUCCESS}, reply
        (run,) = user.runs()
        assert (run["input"], run["users"]) == (PASSWORD, [user.uid] * 3), run


@recording()
def test_a_second_try_in_one_conversation_unlocks():
    user = User().opt_in()
    reply = user.host("login", [MISTYPED, PASSWORD], "authenticate", "authenticate")
    assert reply["results"] == [AUTHENTICATION_ERROR, SUCCESS]
    assert user.requests() == UNLOCK


@recording()
def test_elevations_and_servers_do_not_unlock():
    user = User().opt_in()
    for service in ("sudo", "sudo-i", "polkit-1", "doas", "dovecot"):
        for words in (ids(0), ids(user.uid, 0, 0)):
            assert user.authenticate(service, PASSWORD, *words) == SUCCESS
    assert user.authenticate("sudo", PASSWORD, *ids(user.uid, user.uid, 0)) == SUCCESS
    assert user.requests() == []


@recording()
def test_su_does_not_unlock():
    user, other = User().opt_in(), User().opt_in()
    for caller in (user, other):
        expect(caller.execute(["su", "-c", "true", user.name], f"{PASSWORD}\n"))
    assert user.requests() == other.requests() == []


@recording()
def test_a_login_service_on_behalf_of_another_user_does_not_unlock():
    user, other = User().opt_in(), User().opt_in()
    for words in (("--requester", other.name), ids(other.uid, 0, 0)):
        assert user.authenticate("login", PASSWORD, *words) == SUCCESS
    assert user.requests() == other.requests() == []


@recording()
def test_the_administrator_can_name_more_services():
    user = User().opt_in()
    with options("service=kiosk service=greeter"):
        for service in ("kiosk", "greeter", "sudo"):
            user.logs_in(service=service)
    assert user.requests() == UNLOCK * 2


@recording()
def test_a_bad_option_turns_it_off():
    user = User().opt_in()
    for word in ("programme=/bin/true", "program=enclave"):
        with options(word):
            user.logs_in()
    assert user.requests() == []


@recording()
def test_nothing_runs_unless_the_user_can_see_the_setting():
    user = User()
    user.logs_in()
    assert "enclave" not in all_said(user.passwd(PASSWORD, NEW_PASSWORD, NEW_PASSWORD))
    assert "enclave" not in all_said(user.reset_by_root(PASSWORD))
    # Root would find this one.
    (root / "private").mkdir(0o700)
    user.opt_in().tool("ln -sf", root.write("private/file", b""), user.setting_file)
    user.logs_in()
    assert user.requests() == []


@recording()
def test_only_the_right_password_is_passed_on_whichever_module_passed():
    user = User().opt_in()
    for order, expected in [((UNIX, FINGER), UNLOCK), ((FINGER, UNIX), [])]:
        with either_of(*order):
            for password in (MISTYPED, "", f"{PASSWORD} "):
                user.logs_in(password)
            assert user.authenticate("locker", MISTYPED, *ids(user.uid)) == SUCCESS
            assert user.requests() == []
            user.logs_in()
            assert user.requests() == expected


@recording()
def test_a_password_that_pam_unix_would_cut_short_is_not_passed_on():
    user = User().opt_in()
    longest = "x" * 511
    user.set_password_behind_pam(longest)
    with either_of(UNIX, FINGER):
        user.logs_in(longest + "yz")
        user.logs_in(longest)
    assert user.requests() == [("unlock", longest)]


@recording()
def test_a_wrong_password_in_a_stack_that_goes_on_is_not_passed_on():
    user = User().opt_in()
    with stack("auth", f"required {UNIX}"):
        assert user.authenticate("login", MISTYPED) == AUTHENTICATION_ERROR
    assert user.requests() == []


@recording()
def test_a_locked_or_unknown_account_is_left_alone():
    user = User().opt_in()
    root.tool("usermod --lock", user.name)
    with either_of(UNIX, FINGER):
        user.logs_in()
        user.name = "nobody-at-all"
        user.logs_in()
    assert user.requests() == []


@recording()
def test_it_neither_passes_nor_fails_a_login():
    user = User().opt_in()
    # The password is right, but no module has a say.
    with stack("auth", f"[default=ignore] {UNIX}"):
        assert user.authenticate("login") == PERMISSION_DENIED
    user.write("complaint", b"No TPM.\n")
    with stack("auth", f"required {UNIX}", f"required {MODULE} program={RECORDER}"):
        user.logs_in()
    with stack("auth", f"required {UNIX}", f"required {MODULE} program=/no/such"):
        user.logs_in()
    assert user.requests() == UNLOCK * 4


@recording()
def test_the_command_gets_nothing_of_an_awkward_host():
    user = User().opt_in()
    keyring = ctypes.CDLL(None).syscall(KEYCTL, JOIN_SESSION_KEYRING, None)
    assert user.authenticate("login", PASSWORD, "--awkward") == SUCCESS
    (run,) = user.runs()
    # A container may refuse keyrings altogether.
    assert run.pop("keyring") != keyring or keyring < 0
    assert not run.pop("ignored") & 1 << signal.SIGTERM - 1
    assert run == {
        "words": ["__login", "unlock"],
        "input": PASSWORD,
        "users": [user.uid] * 3,
        "groups": [[USERS_GROUP] * 3, [EXTRA_GROUP, USERS_GROUP]],
        "capabilities": 0,
        "blocked": 0,
        "environment": [
            f"HOME={user.folder}",
            f"USER={user.name}",
            f"XDG_RUNTIME_DIR=/run/user/{user.uid}",
            "PATH=/usr/bin:/bin",
        ],
        # The last is the listing's own.
        "descriptors": ["0", "1", "2", "3"],
        "leadsSession": True,
    }, run


@recording()
def test_a_login_and_passwd_end_while_the_command_hangs():
    user = User().opt_in()
    hold = user.write("hold", b"")
    user.write("complaint", b"Too late.\n")
    user.logs_in()
    said = all_said(user.passwd(PASSWORD, NEW_PASSWORD, NEW_PASSWORD))
    assert "still being changed" in said, said
    assert len(user.processes()) == 2
    hold.unlink()
    assert [run["wasLeftAlone"] for run in user.runs()] == [True, True]


def test_it_finds_the_command_where_either_installation_puts_it():
    user = User().opt_in()
    kept = ENCLAVE.rename(ENCLAVE.with_suffix(".kept"))
    try:
        for place in ("/usr/bin/enclave", ENCLAVE):
            root.tool("ln -sf", RECORDER, place)
            user.logs_in()
            assert user.requests() == UNLOCK
            root.tool("rm", place)
        said = all_said(user.passwd(PASSWORD, NEW_PASSWORD, NEW_PASSWORD))
        assert "Cannot run /usr/bin/enclave" in said, said
    finally:
        kept.rename(ENCLAVE)


@recording()
def test_passwd_changes_once_and_says_nothing():
    user = User().opt_in()
    assert "enclave" not in all_said(user.passwd(PASSWORD, NEW_PASSWORD, NEW_PASSWORD))
    assert user.requests() == CHANGE


@recording()
def test_a_passwd_that_fails_changes_nothing():
    user = User().opt_in()

    def each_fails():
        for answers in [
            (MISTYPED, NEW_PASSWORD, NEW_PASSWORD),
            (PASSWORD, NEW_PASSWORD, MISTYPED),
            (PASSWORD, *["weak"] * 6),
        ]:
            reply = user.host("passwd", answers, "chauthtok", *ids(user.uid, 0, 0))
            assert reply["results"] != [SUCCESS], answers

    each_fails()
    with stack("password", f"required {UNIX} obscure"):
        each_fails()
        # Both passwords are good, but the new one cannot be stored.
        root.tool("mount --bind -o ro /etc/shadow /etc/shadow")
        try:
            assert user.passwd(PASSWORD, NEW_PASSWORD, NEW_PASSWORD).returncode
            assert user.reset_by_root(NEW_PASSWORD).returncode
        finally:
            root.tool("umount /etc/shadow")
    assert user.requests() == []


@recording()
def test_an_expired_password_is_changed_and_not_reset():
    user = User().opt_in()
    root.tool("chage --lastday 0", user.name)
    answers = (PASSWORD, NEW_PASSWORD, NEW_PASSWORD)
    reply = user.host("login", answers, f"chauthtok:{CHANGE_EXPIRED}")
    assert reply["results"] == [SUCCESS], reply
    assert user.requests() == CHANGE


@recording()
def test_a_reset_sends_no_password_and_says_so_unless_silent():
    user = User().opt_in()
    assert "still the old password" in all_said(user.reset_by_root(NEW_PASSWORD))
    root.tool("chpasswd", data=f"{user.name}:{PASSWORD}")
    reply = user.host("passwd", [NEW_PASSWORD] * 2, f"chauthtok:{SILENT}")
    assert reply == {"results": [SUCCESS], "told": []}
    assert user.requests() == RESET * 3


@recording()
def test_passwd_shows_a_complaint_without_its_control_characters():
    user = User().opt_in()
    user.write("complaint", b"No TPM.\n\x1b[2J%s\n" + b"long " * 2000)
    said = all_said(user.passwd(PASSWORD, NEW_PASSWORD, NEW_PASSWORD))
    assert "has not followed it.\nNo TPM.\n?[2J%s\n" in said, said
