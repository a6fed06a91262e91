"""One process's keys in the home that all share."""

from dataclasses import dataclass, field

import enclave_peer
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import ec
from runner import EXISTS, LOCKED, NOT_FOUND, SHARED_PASSCODE, WRONG_SECRET
from servers import SSH_HOME, sign_by_ssh_agent
from signatures import public_key, verify
from stores import AGENT
from tpm import epoch

MOST_EARLIER_KEYS = 2


@dataclass
class Key:
    rule: str
    public: ec.EllipticCurvePublicKey
    is_imported: bool = False
    # The public keys that it was rotated from, and that must still decrypt.
    earlier: list = field(default_factory=list)


def lend_to_ssh_agent(runner):
    """The running agent must serve a key from when it is made until it is deleted."""
    name = f"{runner.name} --home {SSH_HOME}"
    made = runner.insist("key create", f"key create {name} --if-missing --json")
    sign_by_ssh_agent(runner, key := public_key(made.json))
    runner.insist("key delete", f"key delete {name} --yes")
    sign_by_ssh_agent(runner, key, exists=False)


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
        rule = self.runner.random.choices(list(self.secrets), [10, 2, 2, 5])[0]
        password = self.secrets[rule] if rule == "password" else ""
        private = None
        if self.runner.random.random() < 0.3:
            private = ec.generate_private_key(ec.SECP256R1())
            wrapped = self.wrap(private, rule, password)
            line = f"key import {name} - --json"
            result = self.runner.attempt("key import", line, wrapped)
        else:
            line = f"key create {name} --require {rule} {password} --json"
            result = self.runner.attempt("key create", line)
        if not result:
            result = self.show(name)
            self.runner.note_cut_change(result.returncode == 0)
        if result.returncode == 0:
            public = private.public_key() if private else public_key(result.json)
            self.keys[name] = Key(rule, public, is_imported=bool(private))

    def wrap(self, private, rule, password):
        line = f"key import-request --require {rule}"
        request = self.runner.insist("key import-request", line).stdout
        form = serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8
        pem = private.private_bytes(*form, serialization.NoEncryption())
        file = self.runner.file("request", request.decode())
        line = f"key wrap --request {file} --private-key - {password}"
        return self.runner.insist("key wrap", line, pem).stdout

    def rotate(self):
        name = self.runner.random.choice(self.names)
        if not (key := self.keys.get(name)) or key.is_imported:
            return
        if len(key.earlier) == MOST_EARLIER_KEYS:
            result = self.runner.attempt("key retire", f"key retire {name} --yes")
            count = self.runner.settle(
                result, MOST_EARLIER_KEYS, 0, lambda: self.count_earlier(name)
            )
            del key.earlier[count:]
            return
        line, count = f"key rotate {name} {self.secrets[key.rule]}", len(key.earlier)
        result = self.runner.attempt("key rotate", line)
        found = self.runner.settle(
            result, count, count + 1, lambda: self.count_earlier(name)
        )
        if found > count:
            key.earlier.append(key.public)
            key.public = public_key(self.show(name).json)
            assert key.public.public_numbers() != key.earlier[-1].public_numbers()
        self.decrypt(name, self.runner.attempt, key.earlier[-1:] or [key.public])

    def count_earlier(self, name):
        line = f"key public {name} --format jwks"
        return len(self.runner.insist("key public", line).json["keys"]) - 1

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
        elif self.runner.random.random() < 0.3:
            key = self.keys[name]
            recipient = self.runner.random.choice([key.public, *key.earlier])
            self.decrypt(name, self.runner.attempt, [recipient])
        else:
            self.sign(name, self.runner.attempt)

    def sign(self, name, run):
        key, message = self.keys[name], self.runner.contents()
        if result := self.operate("sign", name, message, run):
            verify(key.public, result.stdout, message)

    def decrypt(self, name, run, recipients):
        for recipient in recipients:
            plain = self.runner.contents()
            message = enclave_peer.encrypt(recipient, plain)
            if result := self.operate("decrypt", name, message, run):
                assert result.stdout == plain, "Another message came out."
                is_earlier = recipient is not self.keys[name].public
                self.runner.events["messages opened by an earlier key"] += is_earlier

    def operate(self, verb, name, message, run):
        rule, line = self.keys[name].rule, f"{verb} -k {name}"
        if rule == "user-presence":
            return self.with_approval(verb, line, message, run)
        if rule != "password" and self.runner.random.random() < 0.4:
            return run(f"agent: {verb}", f"{line} {AGENT}", message)
        return run(f"{verb}: {rule}", f"{line} {self.secrets[rule]}", message)

    def with_approval(self, verb, line, message, run):
        """An approval counts only after a boot's first unlock."""
        if self.unlocked_in != epoch.value:
            self.unlocked_in = epoch.value
            self.runner.insist("unlock", f"unlock {self.secrets['passcode']}")
        if run == self.runner.attempt and self.runner.random.random() < 0.1:
            kind, line = f"{verb}: presence refused", f"{line} --reason please-refuse"
            expect = [WRONG_SECRET, LOCKED]
            result = run(kind, line, message, expect)
        else:
            result = run(f"{verb}: user-presence", line, message, [0, LOCKED])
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
        for name, key in self.keys.items():
            self.sign(name, self.runner.insist)
            self.decrypt(name, self.runner.insist, key.earlier)
        return {"keys": len(self.keys)}
