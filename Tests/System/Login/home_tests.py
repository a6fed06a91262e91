"""The module with the real command: the home's state, and the TPM's count of tries."""

from contextlib import contextmanager

from stack import (
    AUTHENTICATION_ERROR,
    FINGER,
    MISTYPED,
    NEW_PASSWORD,
    PASSWORD,
    SUCCESS,
    UNIX,
    User,
    all_said,
    either_of,
    stack,
    tpm,
)


@contextmanager
def costing(tries, user):
    before = tpm.tries_spent()
    yield
    user.settle()
    assert tpm.tries_spent() - before == tries, tpm.tries_spent() - before


def has_problem(user, problem):
    status = user.status()
    assert (status["login"], status["loginProblem"]) == (True, problem), status


def test_a_login_and_a_locker_unlock_the_home_and_sudo_does_not():
    user = User().enable()
    with costing(0, user):
        user.logs_in(service="sudo")
        assert not user.can_sign()
        user.logs_in()
        assert user.can_sign()
        user.ok("lock")
        as_user = ("--ids", *[str(user.uid)] * 3)
        assert user.authenticate("locker", PASSWORD, *as_user) == SUCCESS
        assert user.can_sign()
    has_problem(user, None)


def test_mistyped_passwords_cost_no_try():
    user = User().enable()
    with costing(0, user):
        for _ in range(3):
            assert user.authenticate("login", MISTYPED) == AUTHENTICATION_ERROR
        with stack("auth", f"required {UNIX}"):
            assert user.authenticate("login", MISTYPED) == AUTHENTICATION_ERROR
        for order in [(UNIX, FINGER), (FINGER, UNIX)]:
            with either_of(*order):
                user.logs_in(MISTYPED)
    assert not user.can_sign()
    has_problem(user, None)


def test_passwd_keeps_the_keys_working():
    user = User().enable()
    with costing(0, user):
        said = all_said(user.passwd(PASSWORD, NEW_PASSWORD, NEW_PASSWORD))
        assert "has not followed" not in said, said
        assert user.has_passcode(NEW_PASSWORD)
        user.ok("lock")
        user.logs_in(NEW_PASSWORD)
        assert user.can_sign()


def test_a_reset_keeps_the_old_passcode_until_the_user_mends_it():
    user = User().enable()
    with costing(0, user):
        assert "still the old password" in all_said(user.reset_by_root(NEW_PASSWORD))
        has_problem(user, "reset")
        user.logs_in(NEW_PASSWORD)
        assert not user.can_sign()

        user.write("new", NEW_PASSWORD.encode())
        user.ok("passcode change --passcode-file passcode --new-passcode-file new")
        user.ok("login enable --passcode-file new")
        user.ok("lock")
        user.logs_in(NEW_PASSWORD)
        assert user.can_sign()
    has_problem(user, None)


def test_a_password_that_the_tpm_refuses_is_tried_once():
    user = User().enable("another passcode")
    with costing(1, user):
        for _ in range(3):
            user.logs_in()
            user.settle()
        said = all_said(user.passwd(PASSWORD, NEW_PASSWORD, NEW_PASSWORD))
        assert "has not followed" in said or "still being changed" in said, said
    has_problem(user, "refused")
    assert not user.can_sign()
    assert "login enable" in user.run("doctor").stdout
    assert user.has_passcode("another passcode")


def test_after_login_disable_nothing_follows():
    user = User().enable()
    user.ok("login disable")
    with costing(0, user):
        user.logs_in()
        assert not user.can_sign()
        all_said(user.passwd(PASSWORD, NEW_PASSWORD, NEW_PASSWORD))
        assert user.has_passcode(PASSWORD)
    assert not user.status()["login"]


def test_a_login_passes_with_the_tpm_away_and_the_next_unlocks():
    user = User().enable()
    away = tpm.socket.rename(tpm.socket.with_suffix(".away"))
    try:
        user.logs_in()
        user.settle()
    finally:
        away.rename(tpm.socket)
    has_problem(user, None)
    user.logs_in()
    assert user.can_sign()
