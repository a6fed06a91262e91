"""Many programs at one TPM, with the kernel's resource manager between them."""

import base64

from accounts import MESSAGE, PASSCODE, alice, root, verify
from guest import guest
from harness.machine import expect
from harness.messages import code_of

PARENT, EVICT_CONTROL = 0x81000001, 0x120


def test_eight_signers_at_once():
    alice.unlock()
    keys = {
        alice.key("plain"): "",
        alice.key("first", "--accessible after-first-unlock"): "",
        alice.key("open", "--accessible when-unlocked"): "",
        alice.key("guarded", "--require passcode"): "--passcode-file passcode",
    }
    lines = [f"line {number}" for number in range(4)]
    alice.write("lines", "\n".join(lines))
    loaded = guest.chip.loaded()
    # None can finish before all have started.
    with guest.chip.stalling(1):
        signers = [
            (key, alice.start(f"sign -k {key} --lines lines {flags}"))
            for key, flags in [*keys.items()] * 2
        ]
    for key, signer in signers:
        signatures = expect(signer.finish()).stdout.split()
        for line, signature in zip(lines, signatures, strict=True):
            verify(alice.public_keys[key], base64.b64decode(signature), line)
    assert guest.chip.loaded() == loaded


def test_systemd_creds_works_beside_us_and_can_hold_the_passcode():
    key = alice.key("guarded", "--require passcode")
    creds = "systemd-creds --name=passcode"
    root.tool(f"{creds} --with-key=tpm2 encrypt - /root/sealed", data=PASSCODE)
    with guest.chip.stalling(1):
        theirs = root.spawn(f"{creds} decrypt sealed -".split())
        ours = alice.start(f"sign -k {key} message --passcode-file passcode")
    assert expect(theirs.finish()).stdout == PASSCODE
    alice.signed(key, ours.finish())

    unit = alice.in_system_unit("LoadCredentialEncrypted=passcode:/root/sealed")
    line = (
        f"cd $CREDENTIALS_DIRECTORY && enclave sign -k {key} --passcode-file passcode"
    )
    alice.signed(key, unit.execute(["sh", "-c", line], MESSAGE))


def test_one_parent_serves_us_and_systemd():
    def evictions(commands):
        return [sent for sent in commands if code_of(sent) == EVICT_CONTROL]

    key = alice.key("plain")
    alice.signs(key)
    assert int(alice.report("key show", key)["parent"], 16) == PARENT
    # One command stored it, and none since has stored or removed anything.
    assert len(evictions(guest.chip.commands)) == 1
    is_systemds = bool(evictions(guest.commands_before_package))
    assert is_systemds == (guest.debian == "trixie")
    if is_systemds:
        root.tool(f"tpm2_readpublic -c {PARENT:#x} -f pem -o parent")
        root.tool("cmp parent /var/lib/systemd/tpm2-srk-public-key.pem")
