"""QEMU's command line, its firmware and its monitor."""

import json
import shutil
import struct
import subprocess
from dataclasses import dataclass
from pathlib import Path

from harness.processes import connect

OVMF = Path("/usr/share/OVMF")
# With random addresses an emulator translates each program anew at every start, which doubles the suite's time.
KERNEL_ARGUMENTS = "console=ttyS0 quiet rw mitigations=off norandmaps nokaslr"
# Each device that is left out is a driver that no boot has to load.
MACHINE = "qemu-system-x86_64 -machine q35,sata=off,smbus=off,i8042=off"
MACHINE += " -m 1024 -nodefaults -nic none -display none"
PROCESSORS = {"KVM": "-accel kvm -cpu host", "TCG": "-accel tcg -cpu qemu64,svm=off"}


@dataclass(frozen=True)
class Boot:
    # "uefi" is OVMF with a unified kernel image, and "bios" is SeaBIOS.
    firmware: str = "uefi"
    # QEMU's tpm-crb or tpm-tis.
    interface: str = "crb"
    more_arguments: str = ""


def kvm_works(image):
    """Under another hypervisor /dev/kvm may open and yet run no kernel, or do so more slowly than an emulator."""
    command = f"{MACHINE} {PROCESSORS['KVM']} -no-reboot -serial stdio".split()
    command += ["-kernel", image / "kernel", "-append", "console=ttyS0 quiet panic=-1"]
    try:
        result = subprocess.run(
            command, input=b"", capture_output=True, timeout=10, check=False
        )
    except subprocess.TimeoutExpired:
        return False
    # With no disk, that is as far as it can get.
    return b"Unable to mount root" in result.stdout


def command(boot, accelerator, image, sockets, wire):
    """To be run in the folder that has the guest's disks."""
    words = f"""
        {MACHINE} {PROCESSORS[accelerator]}
        -global ICH9-LPC.disable_s3=0 -device virtio-rng-pci
        -drive file=disk,format=raw,if=virtio
        -drive file=swap,format=raw,if=virtio
        -drive file=suite,format=raw,if=virtio,readonly=on
        -chardev file,id=console,path=console.log,append=on -serial chardev:console
        -tpmdev emulator,id=tpm,chardev=wire -device tpm-{boot.interface},tpmdev=tpm
    """.split()
    words += ["-chardev", f"socket,id=wire,path={wire}"]
    words += ["-serial", f"unix:{sockets}/runner,server=on,wait=off"]
    words += ["-qmp", f"unix:{sockets}/monitor,server=on,wait=off"]
    if boot.firmware == "bios":
        words += ["-kernel", image / "kernel", "-initrd", image / "initramfs"]
        return [*words, "-append", f"{KERNEL_ARGUMENTS} {boot.more_arguments}"]
    uefi = f"""
        -drive if=pflash,format=raw,readonly=on,file={OVMF}/OVMF_CODE_4M.fd
        -drive if=pflash,format=raw,file=variables
        -drive id=esp,if=none,format=raw,readonly=on,file=fat:esp
        -device virtio-blk-pci,drive=esp,bootindex=0,addr=0x10
    """
    return words + uefi.split()


def uefi_sections(image, folder):
    return {
        ".osrel": image / "os-release",
        ".cmdline": folder / "cmdline",
        ".initrd": image / "initramfs",
        ".linux": image / "kernel",
    }


def prepare_uefi(boot, image, folder):
    """Makes the firmware's variables, and a unified kernel image where the firmware looks first."""
    if not (folder / "variables").exists():
        shutil.copy(OVMF / "OVMF_VARS_4M.fd", folder / "variables")
    (folder / "cmdline").write_text(f"{KERNEL_ARGUMENTS} {boot.more_arguments}")
    # Without this flag the file holds the time of day, and PCR 4 differs at each start.
    objcopy = ["objcopy", "--preserve-dates"]
    address = end_of(image / "stub")
    for name, path in uefi_sections(image, folder).items():
        address += -address % 4096
        objcopy += ["--add-section", f"{name}={path}"]
        objcopy += ["--change-section-vma", f"{name}={address:#x}"]
        address += path.stat().st_size
    unified = folder / "esp/EFI/BOOT/BOOTX64.EFI"
    unified.parent.mkdir(parents=True, exist_ok=True)
    subprocess.run([*objcopy, image / "stub", unified], check=True)


def end_of(program):
    """The address after a PE32+ program: its ImageBase and its SizeOfImage."""
    contents = program.read_bytes()
    (header,) = struct.unpack_from("<I", contents, 0x3C)
    (base,) = struct.unpack_from("<Q", contents, header + 48)
    (size,) = struct.unpack_from("<I", contents, header + 80)
    return base + size


def ask_monitor(sockets, name):
    with connect(sockets / "monitor") as monitor, monitor.makefile() as lines:
        for request in ("qmp_capabilities", name):
            monitor.sendall(json.dumps({"execute": request}).encode())
            # A greeting and events come between the answers.
            messages = map(json.loads, lines)
            answer = next(m for m in messages if "return" in m or "error" in m)
    assert "return" in answer, answer
    return answer["return"]
