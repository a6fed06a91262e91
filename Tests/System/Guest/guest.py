"""The virtual machine and its power. All checks share `guest`, and its disk and TPM last for the run."""

import shutil
import subprocess
import tempfile
from contextlib import contextmanager
from pathlib import Path

import qemu
from channel import PATIENCE, Channel
from chip import Chip
from harness import REPOSITORY
from harness.processes import Server, accepts, until
from qemu import Boot

KEPT = REPOSITORY / ".build/vm"
# In the guest: the files of inside/, the two packages, and release 1's files unpacked.
SUITE = "/opt/suite"


def tool(*command):
    subprocess.run(command, check=True, stdout=subprocess.DEVNULL)


class Guest:
    @contextmanager
    def made(self, debian, package, may_use_kvm):
        """A new machine, which is off."""
        self.debian = debian
        self.image, self.folder = KEPT / debian / "image", KEPT / debian / "run"
        has_kvm = may_use_kvm and qemu.kvm_works(self.image)
        self.accelerator = "KVM" if has_kvm else "TCG"
        self.boot = self.qemu = self.channel = None
        self.has_slept = False
        self.commands_before_package = []
        shutil.rmtree(self.folder, ignore_errors=True)
        self.folder.mkdir()
        self._make_disks(package)
        # A socket's path has to be short.
        with tempfile.TemporaryDirectory() as sockets:
            self.sockets = Path(sockets)
            self.chip = Chip(self.folder / "tpm", self.sockets)
            try:
                yield self
            finally:
                self.cut_power()
                for disk in ("disk", "swap", "suite"):
                    (self.folder / disk).unlink()

    @property
    def is_up(self):
        return self.channel and not self.channel.is_broken and self.qemu.is_running

    def need(self, boot):
        """Starts the machine in this way, unless it is running so."""
        if not self.is_up or self.boot != boot:
            self.power_off()
            self.power_on(boot)

    def ensure(self):
        if not self.is_up:
            self.need(Boot())

    def power_on(self, boot):
        self._launch(boot)
        self.channel.await_boot()

    def power_off(self):
        # After S3 this machine hangs on its way down.
        if self.is_up and self.has_slept:
            self.channel.ask("run", ["sync"], "")
        elif self.is_up:
            self._go_down("poweroff")
        self.cut_power()

    def cut_power(self):
        for server in (self.qemu, self.chip):
            if server and server.is_running:
                server.kill()
        if self.channel:
            self.channel.close()
        self.channel, self.has_slept = None, False

    def reboot(self):
        assert not self.has_slept, "After S3 this machine hangs on its way down."
        self._systemctl("reboot")
        self.channel.await_boot()

    def hibernate(self):
        """Returns once it has resumed."""
        self._go_down("hibernate")
        self.cut_power()
        self._launch(self.boot)
        self.channel.await_waking()

    def suspend(self):
        """Returns once it has woken."""

        def is_asleep():
            status = qemu.ask_monitor(self.sockets, "query-status")
            return status["status"] == "suspended"

        self.has_slept = True
        self._systemctl("suspend")
        until(is_asleep, "the guest to sleep")
        qemu.ask_monitor(self.sockets, "system_wakeup")
        self.channel.await_waking()

    def _systemctl(self, verb):
        self.channel.tell("start", ["systemctl", verb], False)

    def _go_down(self, verb):
        self._systemctl(verb)
        self.qemu.process.wait(PATIENCE)

    def _launch(self, boot):
        self.boot = boot
        if boot.firmware == "uefi":
            qemu.prepare_uefi(boot, self.image, self.folder)
        self.chip.start()
        self.qemu = Server(
            qemu.command(
                boot, self.accelerator, self.image, self.sockets, self.chip.wire
            ),
            lambda: accepts(self.sockets / "runner"),
            self.folder / "qemu.log",
            cwd=self.folder,
        ).start()
        self.channel = Channel(self.sockets / "runner")

    def _make_disks(self, package):
        tool("cp", "--sparse=always", self.image / "disk", self.folder / "disk")
        tool("truncate", "--size=1G", self.folder / "swap")
        files = self.folder / "files"
        shutil.copytree(Path(__file__).with_name("inside"), files)
        shutil.copy(REPOSITORY / "Tests/Support/security_key.py", files)
        shutil.copy(package, files / "current.deb")
        shutil.copy(KEPT / "release-1.deb", files)
        tool("dpkg-deb", "--extract", files / "release-1.deb", files / "release-1")
        tool("chmod", "-R", "a+rX", files)
        tool("mke2fs", "-q", "-t", "ext4", "-d", files, self.folder / "suite", "512M")
        shutil.rmtree(files)


guest = Guest()
