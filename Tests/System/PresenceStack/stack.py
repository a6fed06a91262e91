"""The daemons of the test machine, and its users."""

import ctypes
import os
import platform
import random
import socket
import subprocess
from pathlib import Path

from harness.machine import Machine, expect
from harness.processes import PATIENCE, Server, accepts, until
from harness.swtpm import Swtpm
from processes import Terminal

SOCKET = "/run/enclave/presence.sock"
READER = "/run/stack/reader"
BUS_CONFIGURATION = Path("/run/stack/bus.conf")
ENCLAVE = Path("/usr/local/bin/enclave")
SERVICE = "/usr/local/sbin/enclave-presenced"
UNITS = Path("/usr/local/lib/systemd/system")
PASSCODE = "open sesame 7"
PLACE = "Swipe your"
LOGS = Path("/var/log")


def has_name(name):
    command = ["busctl", "--system", "status", name]
    return subprocess.run(command, check=False, capture_output=True).returncode == 0


def daemon(name, command, is_ready, **variables):
    return Server(command, is_ready, LOGS / name, env=os.environ | variables)


def first(*paths):
    return next(filter(os.path.exists, paths), paths[0])


def configure_bus():
    """With no activation, a daemon that a test has stopped stays stopped."""
    usual = Path("/usr/share/dbus-1/system.conf").read_text().splitlines(True)
    kept = "".join(line for line in usual if "<standard_system_servicedirs" not in line)
    BUS_CONFIGURATION.write_text(
        kept.replace(">system.d<", ">/usr/share/dbus-1/system.d<")
    )


bus = daemon(
    "bus",
    ["dbus-daemon", f"--config-file={BUS_CONFIGURATION}", "--nofork", "--nosyslog"],
    lambda: accepts("/run/dbus/system_bus_socket"),
)
polkit = daemon(
    "polkit",
    [first("/usr/lib/polkit-1/polkitd", "/usr/libexec/polkitd")],
    lambda: has_name("org.freedesktop.PolicyKit1"),
)
fprintd = daemon(
    "fprintd",
    [first("/usr/libexec/fprintd", "/usr/lib/fprintd"), "--no-timeout"],
    lambda: has_name("net.reactivated.Fprint"),
    FP_VIRTUAL_DEVICE_STORAGE=READER,
)
tpm = Swtpm(Path("/run/stack"), Path("/tmp/tpm"), is_shared=True)
# With no more capabilities than its unit leaves it.
CONFINED = ["setpriv", "--no-new-privs", "--bounding-set=-all,+sys_ptrace", SERVICE]
service = daemon("service", CONFINED, lambda: accepts(SOCKET))
DAEMONS = [bus, polkit, fprintd, tpm, service]


def touch(finger):
    tell_reader(f"SCAN {finger}")


def tell_reader(command):
    """The virtual reader listens only while it is claimed."""
    with socket.socket(socket.AF_UNIX) as reader:
        until(lambda: reader.connect_ex(READER) == 0, "the reader")
        reader.sendall(command.encode())
        reader.shutdown(socket.SHUT_WR)
        reader.recv(1)


class Account(Machine):
    def __init__(self, home):
        super().__init__(home, tpm.tcti, ENCLAVE)
        self.variables["ENCLAVE_HOME"] = str(home / "enclave")
        # As on an installed machine: tokens in the kernel's keyring, and the service at its usual socket.
        del self.variables["ENCLAVE_RUNTIME_DIR"]
        del self.variables["ENCLAVE_PRESENCE_SOCKET"]
        self.variables = os.environ | self.variables
        self.options = {"text": True}


class User(Account):
    def __init__(self, name, uid):
        super().__init__(Path("/home") / name)
        self.name, self.uid = name, uid
        self.password = f"{name}-logs-in"
        self.finger = f"{name}-index"
        self.options |= {"user": uid, "group": 100, "extra_groups": []}

    def create(self):
        subprocess.run(
            ["useradd", "-K", f"UID_MAX={self.uid}", "-lmNu", str(self.uid), self.name],
            check=True,
        )
        entry = f"{self.name}:{self.password}".encode()
        subprocess.run(["chpasswd", "-c", "SHA512"], input=entry, check=True)
        (self.folder / "passcode").write_text(PASSCODE)
        (self.folder / "message").write_text("pay 5 coins")
        expect(self.run("passcode set --new-passcode-file passcode"), 0)

    def terminal(self, line, *words):
        return Terminal(self.words(line, *words), **self.setting())

    def key(self, name, rules):
        expect(self.run(f"key create {name} --if-missing --require {rules}"), 0)
        return name

    def sign(self, key, *words):
        return self.terminal(f"sign -k {key} message --encoding hex", *words)

    def verify(self, key, result):
        (self.folder / "signature").write_text(result.stdout)
        expect(self.run(f"verify -k {key} --signature signature message"), 0)

    def signs_by_finger(self, key, finger=None):
        terminal = self.sign(key).sees(PLACE)
        touch(finger or self.finger)
        self.verify(key, terminal.ends(0))

    def enrol(self, position, finger, again=False):
        command = ["timeout", str(PATIENCE), "stdbuf", "-oL", "fprintd-enroll"]
        command += ["-f", position, self.name]
        with subprocess.Popen(command, stdout=subprocess.PIPE) as enrolment:
            for line in enrolment.stdout:
                if again and line.startswith(b"Enrolling"):
                    # The reader waits for a word before it deletes the old print.
                    tell_reader("CONT 0")
                if line.startswith(b"Enrolling") or b"enroll-stage-passed" in line:
                    touch(finger)
        assert enrolment.returncode == 0, fprintd.log.read_text()[-500:]

    def forget_tokens(self):
        """Removes this user's kernel keyring, which is in no namespace of ours."""
        keyctl = {"x86_64": 250}.get(platform.machine(), 219)
        if child := os.fork():
            os.waitpid(child, 0)
            return
        os.setuid(self.uid)
        clear, invalidate, user_keyring, session_keyring = 7, 21, -4, -5
        call = ctypes.CDLL(None).syscall
        call(keyctl, clear, user_keyring)
        # Naming either one makes both, so they go by number.
        for serial in [call(keyctl, 0, k, 0) for k in (user_keyring, session_keyring)]:
            call(keyctl, invalidate, serial)
        os._exit(0)


# IDs that no account and no other run is likely to have.
FIRST_ID = random.randrange(2_000_000_000, 2_100_000_000)
alice, bob = User("stack-alice", FIRST_ID), User("stack-bob", FIRST_ID + 1)
USERS = [alice, bob]
root = Account(Path("/run/stack"))
