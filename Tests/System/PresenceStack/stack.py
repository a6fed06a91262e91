"""The daemons of the test machine, and its users."""

import ctypes
import os
import platform
import random
import shlex
import socket
import subprocess
from pathlib import Path

from processes import PATIENCE, Terminal, expect, until

SOCKET = "/run/enclave/presence.sock"
READER = "/run/stack/reader"
SERVICE = "/usr/local/sbin/enclave-presenced"
UNITS = Path("/usr/local/lib/systemd/system")
PASSCODE = "open sesame 7"
PLACE = "Swipe your"
LOGS = Path("/var/log")


def accepts(path):
    with socket.socket(socket.AF_UNIX) as probe:
        return probe.connect_ex(str(path)) == 0


def has_name(name):
    command = ["busctl", "--system", "status", name]
    return subprocess.run(command, check=False, capture_output=True).returncode == 0


class Daemon:
    def __init__(self, name, command, is_ready, **variables):
        self.log = LOGS / name
        self.command, self.is_ready, self.variables = command, is_ready, variables
        self.process = None

    def start(self, command=None):
        with self.log.open("a") as log:
            self.process = subprocess.Popen(
                command or self.command,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                env=os.environ | self.variables,
            )
        until(lambda: self.process.poll() is not None or self.is_ready(), self.log.name)
        assert self.process.poll() is None, self.log.read_text()

    def stop(self):
        self.process.terminate()
        return self.process.wait(PATIENCE)

    def ensure(self):
        if not self.process or self.process.poll() is not None:
            self.start()


def first(*paths):
    return next(path for path in paths if os.path.exists(path))


# With no activation, a daemon that a test has stopped stays stopped.
Path("/run/stack/bus.conf").write_text(
    "".join(
        line
        for line in Path("/usr/share/dbus-1/system.conf").read_text().splitlines(True)
        if "<standard_system_servicedirs" not in line
    ).replace(">system.d<", ">/usr/share/dbus-1/system.d<")
)
bus = Daemon(
    "bus",
    ["dbus-daemon", "--config-file=/run/stack/bus.conf", "--nofork", "--nosyslog"],
    lambda: accepts("/run/dbus/system_bus_socket"),
)
polkit = Daemon(
    "polkit",
    [first("/usr/lib/polkit-1/polkitd", "/usr/libexec/polkitd")],
    lambda: has_name("org.freedesktop.PolicyKit1"),
)
fprintd = Daemon(
    "fprintd",
    [first("/usr/libexec/fprintd", "/usr/lib/fprintd"), "--no-timeout"],
    lambda: has_name("net.reactivated.Fprint"),
    FP_VIRTUAL_DEVICE_STORAGE=READER,
)
tpm = Daemon(
    "tpm",
    shlex.split(
        "swtpm socket --tpm2 --tpmstate dir=/run/stack --flags not-need-init,startup-clear"
        " --server type=unixio,path=/tmp/tpm,mode=0666"
        " --ctrl type=unixio,path=/tmp/tpm.ctrl,mode=0666"
    ),
    lambda: accepts("/tmp/tpm.ctrl"),
)
# With no more capabilities than its unit leaves it.
CONFINED = ["setpriv", "--no-new-privs", "--bounding-set=-all,+sys_ptrace", SERVICE]
service = Daemon("service", CONFINED, lambda: accepts(SOCKET))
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


class User:
    def __init__(self, name, uid):
        self.name, self.uid = name, uid
        self.password = f"{name}-logs-in"
        self.finger = f"{name}-index"
        self.home = Path("/home") / name
        self.variables = os.environ | {
            "HOME": str(self.home),
            "ENCLAVE_HOME": f"{self.home}/enclave",
            "ENCLAVE_TPM": "swtpm:path=/tmp/tpm",
        }

    def create(self):
        subprocess.run(
            ["useradd", "-K", f"UID_MAX={self.uid}", "-lmNu", str(self.uid), self.name],
            check=True,
        )
        entry = f"{self.name}:{self.password}".encode()
        subprocess.run(["chpasswd", "-c", "SHA512"], input=entry, check=True)
        (self.home / "passcode").write_text(PASSCODE)
        (self.home / "message").write_text("pay 5 coins")
        expect(self.run("passcode set --new-passcode-file passcode"), 0)

    def options(self, **variables):
        identity = {"user": self.uid, "group": 100, "extra_groups": []}
        return identity | {"cwd": self.home, "env": self.variables | variables}

    def start(self, line, **variables):
        """Starts `enclave` with no terminal."""
        return subprocess.Popen(
            ["enclave", *line.split()],
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            text=True,
            start_new_session=True,
            **self.options(**variables),
        )

    def run(self, line, **variables):
        return finish(self.start(line, **variables))

    def terminal(self, line, *words):
        return Terminal(["enclave", *line.split(), *words], **self.options())

    def key(self, name, rules):
        expect(self.run(f"key create {name} --if-missing --require {rules}"), 0)
        return name

    def sign(self, key, *words):
        return self.terminal(f"sign -k {key} message --encoding hex", *words)

    def verify(self, key, result):
        (self.home / "signature").write_text(result.stdout)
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


def finish(process):
    output, errors = process.communicate(timeout=PATIENCE)
    return subprocess.CompletedProcess([], process.returncode, output, errors)


# IDs that no account and no other run is likely to have.
FIRST_ID = random.randrange(2_000_000_000, 2_100_000_000)
alice, bob = User("stack-alice", FIRST_ID), User("stack-bob", FIRST_ID + 1)
USERS = [alice, bob]
