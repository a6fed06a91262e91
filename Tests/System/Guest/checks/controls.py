"""The access controls that need no presence service."""

from contextlib import contextmanager

from accounts import MESSAGE, Account, alice, root
from guest import guest

WITH_PASSCODE = "--passcode-file passcode"
WITH_PASSWORD = "--password-file password"


@contextmanager
def costing_tries(count):
    """From a count of none, so that the TPM has no try to give back meanwhile."""
    root.ok("lockout reset --lockout-password-file lockout-password")
    yield
    assert guest.chip.tries_spent() == count, guest.chip.tries_spent()


def test_a_plain_key_signs_and_decrypts():
    key = alice.key("plain")
    alice.signs(key)
    ciphertext = alice.ok(f"encrypt -k {key} message")
    assert alice.ok(f"decrypt -k {key}", data=ciphertext) == MESSAGE


def test_the_passcode():
    key = alice.key("guarded", "--require passcode")
    with costing_tries(1):
        alice.signs(key, WITH_PASSCODE)
        alice.cannot_sign(key, 6)
        alice.cannot_sign(key, 5, flags="--passcode-file message")


def test_a_password():
    alice.write("password", "swordfish")
    key = alice.key("private", f"--require password {WITH_PASSWORD}")
    with costing_tries(1):
        alice.signs(key, WITH_PASSWORD)
        alice.cannot_sign(key, 6)
        alice.cannot_sign(key, 5, flags="--password-file passcode")


def test_the_passcode_and_a_password():
    alice.write("password", "swordfish")
    key = alice.key("twice", f"--require passcode,password {WITH_PASSWORD}")
    alice.signs(key, f"{WITH_PASSCODE} {WITH_PASSWORD}")
    alice.cannot_sign(key, 6, flags=WITH_PASSCODE)
    alice.cannot_sign(key, 6, flags=WITH_PASSWORD)


def test_a_lock_closes_when_unlocked_but_not_after_first_unlock():
    first = alice.key("first", "--accessible after-first-unlock")
    unlocked = alice.key("open", "--accessible when-unlocked")
    alice.unlock()
    assert "enclave:" in alice.tool("keyctl show @u"), "No token is in her keyring."
    alice.log_in_again()
    alice.signs(unlocked)
    alice.ok("lock")
    alice.cannot_sign(unlocked, 6)
    alice.signs(first)


def test_when_passcode_set_ends_with_the_passcode():
    dave = Account("dave").create("tss")
    dave.set_passcode()
    key = dave.key("bound", "--accessible when-passcode-set")
    dave.signs(key)
    dave.ok("lock")
    dave.cannot_sign(key, 6)
    dave.signs(key, WITH_PASSCODE)
    dave.shell("cp -a .local/share/enclave copy")
    dave.ok("passcode remove --yes")
    dave.cannot_sign(key, 12, flags=f"--home copy {WITH_PASSCODE}")


def test_a_pcr():
    key = alice.key("measured", "--pcrs 16")
    alice.signs(key)
    alice.tool(f"tpm2_pcrextend 16:sha256={'1' * 64}")
    alice.cannot_sign(key, 12, "PCR 16")
    alice.tool("tpm2_pcrreset 16")
    alice.signs(key)
