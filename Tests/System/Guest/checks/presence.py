"""The packaged presence service in its sandbox, with polkit, and with fprintd's virtual reader."""

from accounts import alice, root
from guest import SUITE
from harness.machine import expect

READER = f"python3 -BS {SUITE}/reader.py"
FINGER, PLACE = "her-index", "Swipe your"
WITH_PASSCODE = "--passcode-file passcode"


def enrol(position, finger):
    root.tool(f"{READER} enrol alice {position} {finger}")


def enrolled_key(name, flags):
    """The reader has forgotten her prints if fprintd is not running."""
    if root.execute(["systemctl", "is-active", "fprintd"]).returncode:
        root.tool("rm -rf /var/lib/fprint/alice")
    if root.execute(["test", "-d", "/var/lib/fprint/alice"]).returncode:
        enrol("right-index-finger", FINGER)
        # After a boot, such a key wants the passcode once.
        alice.unlock()
    return alice.key(name, flags)


def start_signing(key, flags=""):
    return alice.start(f"sign -k {key} message {flags}", has_terminal=True)


def sign_by_touch(key, *fingers, flags=""):
    signing = start_signing(key, flags)
    for finger in fingers:
        signing.sees(PLACE)
        root.tool(f"{READER} touch {finger}")
    return signing.finish()


def test_user_presence_takes_the_login_password_or_the_passcode():
    alice.unlock()
    key = alice.key("present", "--require user-presence")
    alice.signed(key, start_signing(key).answer("Password:", alice.password).finish())
    expect(start_signing(key).answer("Password:", "a guess").finish(), 5)
    alice.cannot_sign(key, 6)
    alice.signs(key, WITH_PASSCODE)
    # Its sandbox must let it see who asks.
    log = root.tool("journalctl --boot --unit=enclave-presenced --output=cat")
    assert "/usr/bin/enclave" in log, log


def test_biometry_takes_her_finger_alone():
    key = enrolled_key("finger", "--require biometry")
    alice.signed(key, sign_by_touch(key, FINGER))
    expect(sign_by_touch(key, *["a-stranger"] * 3), 5, "not recognised")
    alice.cannot_sign(key, 6, flags=f"--no-prompt {WITH_PASSCODE}")


def test_a_new_finger_ends_a_current_set_key_alone():
    anyone = enrolled_key("finger", "--require biometry")
    current = alice.key("current", "--require biometry-current-set")
    alice.signed(current, sign_by_touch(current, FINGER))
    enrol("left-thumb", "her-thumb")
    alice.cannot_sign(current, 12, "fingerprints have changed")
    alice.signed(anyone, sign_by_touch(anyone, "her-thumb"))


def test_passcode_and_biometry_wants_both():
    key = enrolled_key("both", "--require passcode,biometry")
    alice.signed(key, sign_by_touch(key, FINGER, flags=WITH_PASSCODE))
    expect(sign_by_touch(key, FINGER, flags="--passcode-file message"), 5)
    expect(sign_by_touch(key, *["a-stranger"] * 3, flags=WITH_PASSCODE), 5)


def test_passcode_or_biometry_takes_either():
    key = enrolled_key("either", "--require passcode,biometry --any")
    alice.signed(key, sign_by_touch(key, FINGER))
    alice.signs(key, WITH_PASSCODE)
    alice.cannot_sign(key, 6, flags="--no-prompt")
