"""What OVMF and systemd measure when they boot a unified kernel image."""

import subprocess
import tempfile
from pathlib import Path

from accounts import alice, root
from guest import Boot, guest, tool
from harness.machine import expect
from harness.swtpm import Swtpm
from qemu import uefi_sections


def measure(*words):
    """Runs the guest's own systemd-measure on this machine, since it has to match the guest's stub."""
    tree = guest.image.with_name("tree")
    libraries = tree / "usr/lib/x86_64-linux-gnu"
    search = f"{libraries}:{libraries}/systemd"
    loader = [libraries / "ld-linux-x86-64.so.2", "--library-path", search]
    program = tree / "usr/lib/systemd/systemd-measure"
    return subprocess.check_output([*loader, program, *words], text=True)


def measured_sections():
    """As flags of systemd-measure."""
    sections = uefi_sections(guest.image, guest.folder)
    # Debian 13's stub also measures a section of its own.
    if "--sbat" in measure("--help"):
        sections[".sbat"] = guest.folder / "sbat"
        extract = ["objcopy", "--output-target=binary", "--only-section=.sbat"]
        tool(*extract, guest.image / "stub", sections[".sbat"])
    return [f"--{name[1:]}={path}" for name, path in sections.items()]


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


def test_a_key_follows_signed_kernels_and_refuses_an_unsigned_one():
    """As a distribution would, this signs an image from its files, and the guest finds the signature where systemd keeps it."""

    def install_signature(boot):
        guest.need(boot)
        root.tool("systemctl start systemd-pcrphase")
        with tempfile.TemporaryDirectory() as folder, Swtpm(Path(folder)) as tpm:
            keys = (
                f"--private-key={guest.folder}/boot.key",
                f"--public-key={guest.folder}/boot.pem",
            )
            # The guest's initramfs has no systemd, so its phases are missing.
            flags = (
                "--bank=sha256",
                "--phase=sysinit:ready",
                "--phase=ready",
                f"--tpm2-device={tpm.tcti}",
            )
            signed = measure("sign", *measured_sections(), *keys, *flags)
        root.tool(
            "install -m 644 /dev/stdin /etc/systemd/tpm2-pcr-signature.json",
            data=signed,
        )

    tool(
        "openssl",
        "genpkey",
        "-quiet",
        "-algorithm",
        "RSA",
        "-out",
        guest.folder / "boot.key",
    )
    tool(
        "openssl",
        "pkey",
        "-in",
        guest.folder / "boot.key",
        "-pubout",
        "-out",
        guest.folder / "boot.pem",
    )
    guest.power_off()
    install_signature(Boot("uefi"))
    alice.write("boot.pem", (guest.folder / "boot.pem").read_text())
    key = alice.key("follows", "--boot-key boot.pem")
    alice.signs(key)

    update = Boot("uefi", more_arguments="update=1")
    guest.need(update)
    root.tool("systemctl start systemd-pcrphase")
    alice.cannot_sign(key, 12, "has not signed", "PCR 11")
    install_signature(update)
    alice.signs(key)
