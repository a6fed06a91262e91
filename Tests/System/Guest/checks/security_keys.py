"""A FIDO2 token in software, as a HID device of the guest's kernel."""

import json
from contextlib import contextmanager

from accounts import MESSAGE, alice, root
from guest import SUITE, guest
from harness.machine import expect
from harness.processes import until

TOKEN = f"python3 -B {SUITE}/security_key.py"
SITE, AUDIENCE = "bank.example", "--audience https://bank.example/"
# She has no seat, so udev would not give her the device.
RULE = 'SUBSYSTEM=="hidraw", GROUP="tss", MODE="0660"\n'


@contextmanager
def plugged_in(name):
    """Gives its device. Its keys last as long as it is plugged in, and the files in /run/NAME steer it."""
    root.tool(
        "install -D -m 644 /dev/stdin /run/udev/rules.d/90-token.rules", data=RULE
    )
    root.shell(
        f"udevadm control --reload; modprobe -a uhid hid-generic; rm -rf /run/{name}; mkdir /run/{name}"
    )
    token = root.spawn([*TOKEN.split(), "serve", f"/run/{name}", "--uhid"])
    try:
        yield until(lambda: alice.tool("fido2-token -L"), "the token").split(":")[0]
    finally:
        token.kill()
        token.finish()
        until(lambda: not root.tool("fido2-token -L"), "the token to go")


def test_a_token_vouches_for_an_enrollment():
    verifier = root.using("enclave", "verifier", "--db=passkeys")
    root.write("roots", (guest.chip.maker.root + guest.chip.maker.issuer).decode())
    key, flags = alice.key("plain"), f"--rp {SITE} --account alice"
    with plugged_in("token") as device:
        options = verifier.ok(f"passkey begin {flags}")
        made = alice.tool(f"{TOKEN} register {device} https://{SITE} -r", data=options)
        verifier.ok(f"passkey register {flags} --origin https://{SITE}", data=made)
        request = alice.ok(f"enroll request -k {key} --passkey {SITE}")
    challenge = verifier.ok("challenge --roots roots", data=request)
    response = alice.ok(f"enroll respond -k {key} {AUDIENCE}", data=challenge)
    assert (
        json.loads(verifier.ok(f"accept {AUDIENCE} --json", data=response))["account"]
        == "alice"
    )


def test_a_touch_opens_a_user_presence_key():
    """The recipe of docs/guides/access-control.md."""
    alice.unlock()
    key = alice.key("present", "--require user-presence")
    line = "auth sufficient pam_u2f.so authfile=/etc/u2f_mappings cue"
    try:
        with plugged_in("token"):
            # Debian 12's pamu2fcfg takes no token that lacks a certificate.
            root.write("/run/token/certified", "")
            root.write("/etc/u2f_mappings", alice.tool("pamu2fcfg"))
            root.shell(
                f"cp -n /usr/lib/pam.d/polkit-1 /etc/pam.d/; sed -i '1i {line}' /etc/pam.d/polkit-1"
            )
            root.tool("rm /run/token/touches")
            signing = alice.start(f"sign -k {key} message", has_terminal=True)
            alice.signed(key, signing.sees("touch the").finish())
            assert root.tool("cat /run/token/touches") == "one\n"
            root.write("/run/token/untouched", "")
            signing = alice.start(f"sign -k {key} message", has_terminal=True)
            expect(signing.answer("Password:", "a guess").finish(), 5)
    finally:
        root.tool("rm -f /etc/pam.d/polkit-1")


# Last, since no other check's key outlives it.
def test_a_token_rescues_a_wallet_from_a_cleared_tpm():
    alice.write("pin", "4711")
    rescue = "wallet restore seed.wallet rescued.wallet --require none --security-key --pin-file"
    with plugged_in("token") as device:
        root.write("/run/token/pin", "4711")
        assert "hmac-secret" in alice.tool("fido2-token -I", device)
        alice.ok(
            "wallet create seed.wallet message --require none --recovery-security-key --pin-file pin"
        )
        root.tool("tpm2_clear -T device:/dev/tpmrm0 -c l file:lockout-password")
        expect(alice.run("wallet open seed.wallet"), 9, "--security-key")
        expect(alice.run(rescue, "message"), 5, "PIN is wrong", "Tries left: 7")
        root.write("/run/token/untouched", "")
        expect(alice.run(rescue, "pin"), 6, "not touched")
        root.tool("rm /run/token/untouched")
        alice.ok(rescue, "pin")
        assert alice.ok("wallet open rescued.wallet") == MESSAGE
    check = "wallet check seed.wallet --security-key --pin-file pin"
    expect(alice.run(check), 8, "No security key")
    with plugged_in("another"):
        expect(alice.run(check), 1, "not the right one")
