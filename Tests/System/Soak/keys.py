"""One process's keys in the home that all share."""

from dataclasses import dataclass

from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import ec
from runner import EXISTS, LOCKED, NOT_FOUND, SHARED_PASSCODE, WRONG_SECRET
from servers import AGENT_HOME, sign_by_agent
from signatures import public_key, verify
from tpm import epoch


@dataclass
class Key:
    rule: str
    public: ec.EllipticCurvePublicKey


def lend_to_agent(runner):
    """The running agent must serve a key from when it is made until it is deleted."""
    name = f"{runner.name} --home {AGENT_HOME}"
    made = runner.insist("key create", f"key create {name} --if-missing --json")
    sign_by_agent(runner, key := public_key(made.json))
    runner.insist("key delete", f"key delete {name} --yes")
    sign_by_agent(runner, key, exists=False)


class Keys:
    def __init__(self, runner):
        self.runner = runner
        self.names = [f"{runner.name}-{number}" for number in range(2)]
        self.keys = {}
        self.unlocked_in = None
        self.secrets = {
            "none": "",
            "passcode": f"--passcode-file {SHARED_PASSCODE}",
            "password": f"--password-file {runner.file('password', runner.name)}",
            "user-presence": "",
        }

    def create_or_delete(self):
        name = self.runner.random.choice(self.names)
        if name not in self.keys:
            self.create(name)
        elif self.runner.random.random() < 0.2:
            line = f"key create {name}"
            self.runner.attempt("key create: name taken", line, expect=[EXISTS])
        else:
            self.delete(name)

    def create(self, name):
        rule = self.runner.random.choices(list(self.secrets), [12, 2, 2, 3])[0]
        password = self.secrets[rule] if rule == "password" else ""
        line = f"key create {name} --require {rule} {password} --json"
        if not (result := self.runner.attempt("key create", line)):
            result = self.show(name)
            self.runner.note_cut_change(result.returncode == 0)
        if result.returncode == 0:
            self.keys[name] = Key(rule, public_key(result.json))

    def delete(self, name):
        result = self.runner.attempt("key delete", f"key delete {name} --yes")
        if self.runner.settle(result, 0, NOT_FOUND, lambda: self.show(name).returncode):
            del self.keys[name]

    def show(self, name):
        line = f"key show {name} --json"
        return self.runner.insist("key show", line, expect=[0, NOT_FOUND])

    def use(self):
        name = self.runner.random.choice(self.names)
        if name not in self.keys:
            self.create(name)
        elif self.keys[name].rule == "none" and self.runner.random.random() < 0.3:
            self.agree(name)
        else:
            self.sign(name, self.runner.attempt)

    def sign(self, name, run):
        key, message = self.keys[name], self.runner.contents()
        line = f"sign -k {name} {self.secrets[key.rule]}"
        if key.rule == "user-presence":
            result = self.sign_with_approval(line, message, run)
        else:
            result = run(f"sign: {key.rule}", line, message)
        if result:
            verify(key.public, result.stdout, message)

    def sign_with_approval(self, line, message, run):
        """An approval counts only after a boot's first unlock."""
        if self.unlocked_in != epoch.value:
            self.unlocked_in = epoch.value
            self.runner.insist("unlock", f"unlock {self.secrets['passcode']}")
        if run == self.runner.attempt and self.runner.random.random() < 0.1:
            kind, line = "sign: presence refused", f"{line} --reason please-refuse"
            expect = [WRONG_SECRET, LOCKED]
            result = run(kind, line, message, expect)
        else:
            result = run("sign: user-presence", line, message, [0, LOCKED])
        if result and result.returncode == LOCKED:
            assert self.unlocked_in != epoch.value, "It is locked, with no reboot."
        return result if result and result.returncode == 0 else None

    def agree(self, name):
        peer = ec.generate_private_key(ec.SECP256R1())
        form = serialization.Encoding.X962, serialization.PublicFormat.UncompressedPoint
        line = f"agree -k {name} --public-key - --raw"
        result = self.runner.attempt(
            "agree", line, peer.public_key().public_bytes(*form)
        )
        if result:
            assert result.stdout == peer.exchange(ec.ECDH(), self.keys[name].public)

    def audit(self):
        listed = self.runner.insist("key list", "key list --json").json
        assert {key["name"] for key in listed} & set(self.names) == set(self.keys)
        for name in self.keys:
            self.sign(name, self.runner.insist)
        return {"keys": len(self.keys)}
