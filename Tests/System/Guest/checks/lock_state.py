"""The lock state is one for the user, whatever a unit hides, or the command fails and says why."""

import functools

from accounts import MESSAGE, alice
from harness.machine import expect

NO_BOOT_ID, OWN_KEYRING = "ProcSubset=pid", "PrivateUsers=yes"
NO_KEYRING = ("SystemCallFilter=~@keyring", "SystemCallErrorNumber=EPERM")


def unlocked_key():
    alice.unlock()
    return alice.key("open", "--accessible when-unlocked")


@functools.cache
def make_vault():
    """It is remembered, so that unlocking it takes the TPM and no scrypt."""
    passphrase = "--passphrase-file message"
    alice.ok(f"vault init notes {passphrase}")
    remembering = "--require passcode --auto-lock 1h --passcode-file passcode"
    alice.ok(f"vault remember notes {remembering} {passphrase}")
    alice.ok("vault put notes todo message --passcode-file passcode")


def unlock_vault(user):
    make_vault()
    user.ok("vault unlock notes --passcode-file passcode")


def reads_vault(user):
    assert user.ok("vault get notes todo") == MESSAGE


def hides_boot_id(unit):
    return unit.execute(["test", "-e", "/proc/sys/kernel/random/boot_id"]).returncode


def has_own_users(unit):
    return unit.tool("cat /proc/self/uid_map").split() != ["0", "0", "4294967295"]


def shares_her_lock(unit):
    key = unlocked_key()
    status = unit.report("status")
    assert status["unlocked"] and not status["lockInDoubt"], status
    unit.signs(key)
    unit.ok("lock")
    alice.cannot_sign(key, 6)
    unit.unlock()
    alice.signs(key)

    unlock_vault(alice)
    reads_vault(unit)
    unit.ok("vault lock notes")
    expect(alice.run("vault get notes todo"), 6)
    unlock_vault(unit)
    reads_vault(alice)


def cannot_see_her_lock(unit, cause="PrivateUsers"):
    key = unlocked_key()
    assert unit.report("status")["lockInDoubt"]
    expect(unit.run("lock"), 8, cause)
    unlock_vault(alice)
    expect(unit.run("vault lock notes"), 8, cause)

    alice.ok("lock")
    unit.unlock()
    alice.signs(key)
    # It can revoke a token of its own.
    unit.shell("enclave unlock --passcode-file passcode; enclave lock")
    alice.cannot_sign(key, 6)


def test_a_system_unit_with_no_boot_id():
    unit = alice.in_system_unit(NO_BOOT_ID)
    assert hides_boot_id(unit)
    shares_her_lock(unit)


def test_a_system_unit_with_private_users():
    unit = alice.in_system_unit(OWN_KEYRING)
    assert has_own_users(unit)
    shares_her_lock(unit)


def test_a_system_unit_with_both():
    cannot_see_her_lock(alice.in_system_unit(NO_BOOT_ID, OWN_KEYRING))


def test_a_user_unit_with_proc_subset():
    # A user's manager cannot mount /proc by itself. It ignores the setting, or else adds private users.
    unit = alice.in_user_unit(NO_BOOT_ID)
    if hides_boot_id(unit) and has_own_users(unit):
        cannot_see_her_lock(unit)
    else:
        shares_her_lock(unit)


def test_a_user_unit_with_private_users():
    unit = alice.in_user_unit(OWN_KEYRING)
    assert has_own_users(unit)
    shares_her_lock(unit)


def test_a_unit_that_may_not_use_keyrings():
    cannot_see_her_lock(alice.in_system_unit(*NO_KEYRING), "@keyring")
