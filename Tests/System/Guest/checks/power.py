"""Reboots, sleep and power cuts. The kernel and the firmware decide what the TPM keeps through each."""

from accounts import alice, root
from guest import Boot, guest
from harness.processes import until

# These have the other firmware and the other interface, which no other check meets.
BIOS = Boot("bios", "tis")


def unlock():
    guest.need(BIOS)
    alice.key("plain")
    alice.key("first", "--accessible after-first-unlock")
    alice.key("open", "--accessible when-unlocked")
    alice.unlock()


def all_keys_sign():
    for key in ("plain", "first", "open"):
        alice.signs(key)


def is_locked_until_the_passcode():
    alice.signs("plain")
    alice.cannot_sign("first", 6)
    alice.cannot_sign("open", 6)
    alice.unlock()
    all_keys_sign()


def boot_id():
    return root.tool("cat /proc/sys/kernel/random/boot_id")


def await_end_of(sleep):
    def has_ended():
        return not root.tool(f"systemctl list-jobs --no-legend systemd-{sleep}.service")

    until(has_ended, f"the end of {sleep}")


def test_keys_move_from_tpm_crb_to_tpm_tis():
    key = alice.key("plain")
    for boot, driver in [(Boot(), "tpm_crb"), (BIOS, "tpm_tis")]:
        guest.need(boot)
        bound = root.tool("readlink /sys/class/tpm/tpm0/device/driver")
        assert driver in bound, bound
        alice.signs(key)


def test_a_reboot_locks():
    unlock()
    tries = guest.chip.tries_spent()
    guest.reboot()
    root.tool("systemctl is-active enclave-presenced.socket")
    is_locked_until_the_passcode()
    assert guest.chip.tries_spent() <= tries


def test_hibernation_locks_though_the_tokens_survive():
    unlock()
    # With no cache to save, the image is small.
    root.shell(
        "mkswap /dev/vdb; swapon /dev/vdb; sync; echo 3 >/proc/sys/vm/drop_caches"
    )
    before, tries = boot_id(), guest.chip.tries_spent()
    guest.hibernate()
    await_end_of("hibernate")
    assert boot_id() == before, "It booted anew."
    assert "enclave:" in alice.tool("keyctl show @u")
    is_locked_until_the_passcode()
    assert guest.chip.tries_spent() <= tries


def test_a_suspend_keeps_the_unlock():
    unlock()
    guest.suspend()
    await_end_of("suspend")
    assert root.tool("cat /sys/power/suspend_stats/success") == "1\n"
    all_keys_sign()


def test_a_power_cut_locks_and_keeps_a_new_key():
    unlock()
    root.tool("sync")
    # No sync follows, so the command has to have made it last.
    key = alice.key("last", "--require passcode")
    guest.cut_power()
    guest.power_on(BIOS)
    is_locked_until_the_passcode()
    alice.signs(key, "--passcode-file passcode")
