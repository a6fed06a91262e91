"""One process's wallets, and its part of the keychain, the Secret Service and the vault that all share."""

from harness import secret_service
from runner import AGENT_SOCKET, NOT_FOUND, SHARED_PASSCODE, Result
from sandbox import SCRATCH
from servers import BUS_SOCKET

VAULT = SCRATCH / "vault"
PASSCODE = f"--passcode-file {SHARED_PASSCODE}"
AGENT = f"--agent {AGENT_SOCKET}"


class Store:
    """Named values. A subclass gives the commands, and `values` is what they must agree with."""

    def __init__(self, runner):
        self.runner = runner
        self.names = [f"{runner.name}-{number}" for number in range(self.size)]
        self.values = {}

    def step(self):
        name, draw = self.runner.random.choice(self.names), self.runner.random.random()
        if draw < 0.5:
            self.check(name, self.runner.attempt)
        elif draw < 0.9 or name not in self.values:
            value = self.runner.contents()
            self.record(name, value, self.write(name, value))
        else:
            self.record(name, None, self.delete(name))

    def record(self, name, value, result):
        old = self.values.pop(name, None)
        if new := self.runner.settle(result, old, value, lambda: self.find(name)):
            self.values[name] = new

    def find(self, name):
        result = self.read(name, self.runner.insist, [0, NOT_FOUND])
        return None if result.returncode else result.stdout

    def check(self, name, run):
        if result := self.read(name, run, [0 if name in self.values else NOT_FOUND]):
            assert result.stdout == self.values.get(name, b""), f"{name} is wrong."

    def audit(self):
        assert self.listed() & set(self.names) == set(self.values), "The list is wrong."
        for name in self.names:
            self.check(name, self.runner.insist)
        return {type(self).__name__.lower(): len(self.values)}

    def rule(self):
        return self.runner.random.choices(["none", "passcode"], [9, 1])[0]


class Secrets(Store):
    size, share_of_agent = 12, 0.4

    def item(self, name):
        return f"--service soak --account {name}"

    def read(self, name, run, expect):
        line = f"secret get {self.item(name)}"
        if self.runner.random.random() < self.share_of_agent:
            return run("agent: secret get", f"{line} {AGENT}", b"", expect)
        return run("secret get", f"{line} {PASSCODE}", b"", expect)

    def change(self, kind, line, value=b""):
        if self.runner.random.random() >= self.share_of_agent:
            return self.runner.attempt(kind, line, value)
        # The agent could finish a killed client's change after it had been read back.
        line = f"{line} {AGENT}"
        return self.runner.attempt(f"agent: {kind}", line, value, may_kill=False)

    def write(self, name, value):
        rule = "" if name in self.values else f"--require {self.rule()}"
        line = f"secret set {self.item(name)} {rule}"
        return self.change("secret set", line, value)

    def delete(self, name):
        return self.change("secret delete", f"secret delete {self.item(name)}")

    def listed(self):
        items = self.runner.insist("secret list", "secret list --json").json
        return {item["account"] for item in items if item["service"] == "soak"}


class Keyring(Store):
    """They are in the same file as the secrets."""

    size = 6

    def __init__(self, runner):
        super().__init__(runner)
        self.connect()

    def connect(self):
        self.client = secret_service.Client(f"unix:path={BUS_SOCKET}")

    def call(self, verb, *arguments):
        """As `Runner.attempt`. Now and then it leaves the bus, with its session open."""
        met_outage = self.runner.begin(f"secret service: {verb}")
        if self.runner.fate.random() < 0.2:
            self.client.close()
            self.connect()
        self.runner.recent.append(f"secret service: {verb} {arguments[0]}")
        try:
            return Result([], 0, getattr(self.client, verb)(*arguments))
        except secret_service.Refusal as refusal:
            if refusal.name != secret_service.FAILED or not met_outage():
                raise
            self.runner.events["operations failed by an outage"] += 1

    def read(self, name, run, expect):
        while not (result := self.call("read", name)):
            pass
        if result.stdout is None:
            result = Result([], NOT_FOUND, b"")
        assert result.returncode in expect, f"{name} gives {result.returncode}."
        return result

    def write(self, name, value):
        return self.call("store", name, value)

    def delete(self, name):
        return self.call("delete", name)

    def listed(self):
        items = self.runner.insist("secret list", "secret list --json").json
        return {item["label"] for item in items if item["class"] == "keyring"}


class Notes(Store):
    size = 16

    def __init__(self, runner):
        super().__init__(runner)
        self.revisions = {}

    def read(self, name, run, expect):
        # Without the token of the unlock, the vault opens through the TPM.
        elsewhere = {"ENCLAVE_RUNTIME_DIR": str(self.runner.folder / "no-tokens")}
        variables = elsewhere if self.runner.random.random() < 0.3 else {}
        return run("vault get", f"vault get {VAULT} {name}", b"", expect, **variables)

    def write(self, name, value, verb="put"):
        line = f"vault {verb} {VAULT} {name} --json"
        if result := self.runner.attempt(f"vault {verb}", line, value):
            self.revisions.setdefault(name, set()).add(result.json["id"])
        return result

    def delete(self, name):
        return self.write(name, b"", "delete")

    def listed(self):
        listing = self.runner.insist("vault list", f"vault list {VAULT} --json").json
        assert not listing["problems"], listing["problems"]
        return {note["name"] for note in listing["notes"]}

    def audit(self):
        for name, written in self.revisions.items():
            line = f"vault history {VAULT} {name} --json"
            history = self.runner.insist("vault history", line).json["revisions"]
            assert written <= {each["id"] for each in history}, f"{name} lost history."
        return super().audit() | {"revisions": sum(map(len, self.revisions.values()))}


class Wallets(Store):
    size = 2

    def path(self, name):
        return self.runner.folder / f"{name}.age"

    def read(self, name, run, expect):
        return run(
            "wallet open", f"wallet open {self.path(name)} {PASSCODE}", b"", expect
        )

    def write(self, name, value):
        if name in self.values:
            line = f"wallet update {self.path(name)} {PASSCODE}"
            return self.runner.attempt("wallet update", line, value)
        rule = self.rule()
        line = f"wallet create {self.path(name)} --no-recovery --require {rule}"
        line += f" {PASSCODE}" if rule == "passcode" else ""
        return self.runner.attempt("wallet create", line, value)

    def delete(self, name):
        """No command deletes a wallet, so its last act is to move to another key."""
        line = f"wallet rekey {self.path(name)} {PASSCODE}"
        self.runner.attempt("wallet rekey", line)
        self.check(name, self.runner.insist)
        self.path(name).unlink()
        return True

    def listed(self):
        return {path.stem for path in self.runner.folder.glob("*.age")}
