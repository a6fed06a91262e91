"""What OVMF and systemd measure when they boot a unified kernel image."""

from accounts import alice, root
from guest import Boot, guest
from harness.machine import expect


def test_systemd_extends_pcr_11_within_a_boot():
    guest.need(Boot("uefi"))
    root.tool("systemctl start systemd-pcrphase")
    expect(alice.run("key create warned --pcrs 7,11"), 0, "PCR 11")
    quiet = expect(alice.run("key create quiet --pcrs 7")).stderr
    assert "PCR 11" not in quiet, quiet
    key = alice.key("phase", "--pcrs 11")
    alice.signs(key)
    # As a shutdown does, while other services are still running.
    root.tool("systemctl stop systemd-pcrphase")
    alice.cannot_sign(key, 12, "PCR 11")


def test_another_command_line_ends_keys_until_the_first_is_back():
    guest.need(Boot("uefi"))
    # 0 has the firmware, 4 the image, 7 the state of Secure Boot, and 9 what the kernel was given.
    keys = {pcr: alice.key(f"pcr{pcr}", f"--pcrs {pcr}") for pcr in (0, 4, 7, 9)}
    guest.need(Boot("uefi", more_arguments="changed=1"))
    for pcr in (0, 7):
        alice.signs(keys[pcr])
    for pcr in (4, 9):
        alice.cannot_sign(keys[pcr], 12, f"PCR {pcr}")
    guest.need(Boot("uefi"))
    for key in keys.values():
        alice.signs(key)
