"""The test machine's TPM, PAM stacks and users."""

import ctypes
import itertools
import json
import os
import platform
import random
from contextlib import contextmanager, suppress
from pathlib import Path

from harness.machine import Machine, expect
from harness.processes import until
from harness.swtpm import Swtpm

HERE = Path(__file__).parent
ENCLAVE = Path("/usr/local/bin/enclave")
MODULE = "/usr/local/lib/security/pam_enclave.so"
RECORDER = HERE / "recorder.py"
PAM = Path("/etc/pam.d")
PASSWORD, NEW_PASSWORD, MISTYPED = "open sesame 7", "a naïve horse 8", "open sesame 6"
USERS_GROUP, EXTRA_GROUP = 100, 50
KEYCTL = {"x86_64": 250}.get(platform.machine(), 219)

# Results and flags of libpam.
SUCCESS, PERMISSION_DENIED, AUTHENTICATION_ERROR = 0, 6, 7
CHANGE_EXPIRED, SILENT = 0x20, 0x8000

# pam_permit stands for a finger, or any module that passes with no password.
UNIX = "pam_unix.so"
FINGER = "pam_permit.so"

tpm = Swtpm(Path("/run/login"), Path("/tmp/tpm"), is_shared=True)
root = Machine(Path("/run/login"), tpm.tcti, ENCLAVE)
root.options = {"text": True}
# The users of the running test.
users = []
# IDs that no account and no other run is likely to have.
ids = itertools.count(random.randrange(2_000_000_000, 2_100_000_000))


@contextmanager
def replaced(path, text):
    kept = path.read_text()
    path.write_text(text)
    try:
        yield
    finally:
        path.write_text(kept)


@contextmanager
def options(words):
    """Adds to the module's lines, as an administrator would."""
    auth, password = PAM / "common-auth", PAM / "common-password"
    with (
        replaced(auth, auth.read_text().replace(MODULE, f"{MODULE} {words}")),
        replaced(password, password.read_text().replace(MODULE, f"{MODULE} {words}")),
    ):
        yield


def recording():
    return options(f"program={RECORDER}")


def stack(kind, *rules):
    """Puts `rules` in the place of all of common-`kind` but the module's line."""
    path = PAM / f"common-{kind}"
    lines = [f"{kind} {rule}" for rule in rules]
    lines += [line for line in path.read_text().splitlines() if MODULE in line]
    return replaced(path, "\n".join(lines) + "\n")


def either_of(first, second):
    """What pam-auth-update makes of two primary modules."""
    return stack(
        "auth",
        f"[success=2 default=ignore] {first}",
        f"[success=1 default=ignore] {second}",
        "requisite pam_deny.so",
        "required pam_permit.so",
    )


class User(Machine):
    """A new account, whose password is PASSWORD."""

    def __init__(self):
        self.uid = next(ids)
        self.name = f"login{self.uid}"
        super().__init__(Path("/home") / self.name, tpm.tcti, ENCLAVE)
        # As on an installed machine: tokens in the kernel's keyring.
        del self.variables["ENCLAVE_RUNTIME_DIR"]
        self.options = {"text": True, "user": self.uid}
        self.options |= {"group": USERS_GROUP, "extra_groups": []}
        self.setting_file = self / ".config/enclave/login"
        users.append(self)
        root.tool(
            f"useradd -K UID_MAX={self.uid} -lmN -g {USERS_GROUP} -G {EXTRA_GROUP}",
            f"--uid={self.uid}",
            self.name,
        )
        self.set_password_behind_pam(PASSWORD)

    def set_password_behind_pam(self, password):
        root.tool("chpasswd -c SHA512", data=f"{self.name}:{password}")

    # Callers of PAM.

    def host(self, service, answers, *words):
        """Runs host.py, as root unless `words` say otherwise."""
        command = ["/usr/bin/python3", "-IS", HERE / "host.py", service, self.name]
        said = root.execute([*command, *words], "".join(f"{a}\n" for a in answers))
        return json.loads(expect(said).stdout)

    def authenticate(self, service, password=PASSWORD, *words):
        reply = self.host(service, [password], "authenticate", *words)
        assert not reply["told"], reply
        return reply["results"][0]

    def logs_in(self, password=PASSWORD, service="login"):
        assert self.authenticate(service, password) == SUCCESS

    def passwd(self, *answers):
        return self.execute(["passwd"], "".join(f"{answer}\n" for answer in answers))

    def reset_by_root(self, password):
        return root.execute(["passwd", self.name], f"{password}\n{password}\n")

    # With the recorder.

    def opt_in(self):
        self.tool("install -D /dev/null", self.setting_file)
        return self

    def runs(self):
        """Those since the last call."""
        self.settle()
        path = self / "runs"
        lines = path.read_text().splitlines() if path.exists() else []
        path.unlink(missing_ok=True)
        return [json.loads(line) for line in lines]

    def requests(self):
        return [(run["words"][1], run["input"]) for run in self.runs()]

    # With the real command.

    def enable(self, passcode=PASSWORD):
        """Leaves a locked home, with the when-unlocked key `mail`."""
        self.write("passcode", passcode.encode())
        self.ok("passcode set --new-passcode-file passcode")
        self.ok("key create mail --accessible when-unlocked")
        self.ok("login enable --passcode-file passcode")
        self.ok("lock")
        return self

    def status(self):
        self.settle()
        return json.loads(self.ok("status --json"))

    def can_sign(self):
        self.settle()
        result = self.run("sign -k mail passcode --no-prompt --encoding hex")
        return expect(result, result.returncode and 6).returncode == 0

    def has_passcode(self, passcode):
        self.settle()
        self.write("passcode", passcode.encode())
        return self.run("unlock --passcode-file passcode").returncode == 0

    # Processes.

    def processes(self):
        found = []
        for status in Path("/proc").glob("[0-9]*/status"):
            with suppress(OSError):
                if f"\nUid:\t{self.uid}\t" in status.read_text():
                    found.append(int(status.parent.name))
        return found

    def settle(self):
        """On a busy machine, the module may leave any command to finish by itself."""
        until(lambda: not self.processes(), "the module's child")

    def forget_tokens(self):
        """Removes this user's kernel keyrings, which are in no namespace of ours."""
        if child := os.fork():
            os.waitpid(child, 0)
            return
        os.setuid(self.uid)
        clear, invalidate, user_keyring, session_keyring = 7, 21, -4, -5
        call = ctypes.CDLL(None).syscall
        call(KEYCTL, clear, user_keyring)
        # Naming either one makes both, so they go by number.
        for serial in [call(KEYCTL, 0, k, 0) for k in (user_keyring, session_keyring)]:
            call(KEYCTL, invalidate, serial)
        os._exit(0)


def all_said(result):
    return expect(result).stdout + result.stderr
