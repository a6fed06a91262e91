"""Running programs in the guest: as root, in a user's login, or in a unit of systemd."""

import copy
import json
import subprocess
import tempfile
from pathlib import Path

from guest import guest
from harness.machine import expect

# Each user has these in the files `message` and `passcode`.
MESSAGE, PASSCODE = "pay 5 coins", "open sesame 7"


def verify(public_key, signature, message=MESSAGE):
    """Has this machine's openssl check a signature of the guest's."""
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "key").write_text(public_key)
        Path(folder, "signature").write_bytes(signature)
        command = ["openssl", "dgst", "-sha256", "-verify", "key"]
        result = subprocess.run(
            [*command, "-signature", "signature"],
            input=message.encode(),
            cwd=folder,
            capture_output=True,
            check=False,
        )
    expect(result)


def bytes_of(output):
    return output.encode(errors="surrogateescape")


class Program:
    """One that is running in the guest."""

    def __init__(self, account, command, has_terminal):
        self.account, self.command = account, command
        self.number = account.ask("start", command, has_terminal)

    def sees(self, phrase):
        """Waits for it on the terminal."""
        self._call("sees", phrase)
        return self

    def answer(self, prompt, secret):
        self.sees(prompt)._call("type_secret", secret)
        return self

    def kill(self):
        self._call("kill")

    def finish(self):
        return subprocess.CompletedProcess(self.command, *self._call("finish"))

    def _call(self, *request):
        return self.account.ask("program", self.number, *request)


class Account:
    """As with the harness's Machine, a command is a line, which is split at spaces, and then words, which are not."""

    def __init__(self, name):
        self.name = name
        self.password = f"{name}-logs-in"
        # Whose login runs the commands, what comes before each, and what stands for `enclave`.
        self.login, self.wrapper, self.program = name, [], ["enclave"]
        self.public_keys = {}

    def create(self, *groups):
        root.tool("useradd -m -s /bin/bash -G", ",".join(groups), self.name)
        root.tool("chpasswd -c SHA256", data=f"{self.name}:{self.password}")
        self.write("message", MESSAGE)
        self.write("passcode", PASSCODE)
        return self

    def log_in_again(self):
        guest.channel.ask("log_out", self.name)

    def using(self, *program):
        """The same user with another `enclave`, or with flags for it."""
        other = copy.copy(self)
        other.program = list(program)
        return other

    def in_system_unit(self, *settings):
        """The same user, with each command in a new service."""
        return self._in_unit("root", f"--uid={self.name}", settings)

    def in_user_unit(self, *settings):
        return self._in_unit(self.name, "--user", settings)

    def _in_unit(self, login, flag, settings):
        other = copy.copy(self)
        other.login = login
        other.wrapper = ["systemd-run", flag, "--quiet", "--wait", "--pipe"]
        other.wrapper += ["--collect", "--property=WorkingDirectory=~"]
        other.wrapper += [f"--property={setting}" for setting in settings]
        return other

    # Any program.

    def ask(self, *request):
        if self.login == "root":
            return guest.channel.ask(*request)
        return guest.channel.ask("as_user", self.login, *request)

    def execute(self, command, data=""):
        command = [*self.wrapper, *command]
        return subprocess.CompletedProcess(command, *self.ask("run", command, data))

    def tool(self, line, *words, data=""):
        """The output of a program, which has to succeed."""
        return expect(self.execute([*line.split(), *words], data)).stdout

    def shell(self, script):
        return self.tool("bash -euo pipefail -c", script)

    def write(self, path, contents):
        self.tool("cp /dev/stdin", path, data=contents)

    def spawn(self, command, has_terminal=False):
        return Program(self, [*self.wrapper, *command], has_terminal)

    # The `enclave` command.

    def words(self, line, *words):
        return [*self.program, *line.split(), *words]

    def run(self, line, *words, data=""):
        """Runs it with no terminal, however it ends."""
        return self.execute(self.words(line, *words), data)

    def ok(self, line, *words, data=""):
        return expect(self.run(line, *words, data=data)).stdout

    def report(self, line, *words):
        return json.loads(self.ok(line, *words, "--json"))

    def start(self, line, *words, has_terminal=False):
        return self.spawn(self.words(line, *words), has_terminal)

    def set_passcode(self):
        self.ok("passcode set --new-passcode-file passcode")

    def unlock(self):
        self.ok("unlock --for 1h --passcode-file passcode")

    def key(self, name, flags=""):
        """Makes it, unless an earlier check has."""
        if name not in self.public_keys:
            made = self.report(f"key create {name} {flags}")
            self.public_keys[name] = made["publicKey"]
        return name

    def signed(self, key, result):
        """Demands that a `sign` of the message succeeded, with a good signature."""
        verify(self.public_keys[key], bytes_of(expect(result).stdout))

    def signs(self, key, flags=""):
        self.signed(key, self.run(f"sign -k {key} message {flags}"))

    def cannot_sign(self, key, status, *phrases, flags=""):
        result = expect(self.run(f"sign -k {key} message {flags}"), status, *phrases)
        assert not result.stdout, result.stdout


root = Account("root")
# She is in `tss` and has a passcode. A check that would spoil that makes a user or a home of its own.
alice = Account("alice")
