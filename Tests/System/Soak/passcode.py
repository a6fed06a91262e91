"""A home of one process's own, whose passcode comes, changes and goes."""

from runner import LOCKED, POLICY_NOT_MET, WRONG_SECRET
from signatures import public_key, verify
from tpm import epoch

FIRST, UNLOCKED = "after-first-unlock", "when-unlocked"
RULES = {
    "passcode": "--require passcode",
    FIRST: f"--accessible {FIRST}",
    UNLOCKED: f"--accessible {UNLOCKED}",
}
OPEN, SHUT, EITHER = {0}, {LOCKED}, {0, LOCKED}


class PasscodeHome:
    def __init__(self, runner):
        self.runner = runner
        self.tokens = runner.folder / "tokens"
        self.variables = {
            "ENCLAVE_HOME": str(runner.folder / "home"),
            "ENCLAVE_RUNTIME_DIR": str(self.tokens),
            "ENCLAVE_NO_PROMPT": "1",
        }
        self.passcode, self.keys, self.was_cut_off = None, {}, False
        # The statuses that each class of key may give, as of the epoch `known_in`.
        self.states, self.known_in = {FIRST: SHUT, UNLOCKED: SHUT}, epoch.value

    def attempt(self, *arguments, **options):
        return self.runner.attempt(*arguments, **options, **self.variables)

    def insist(self, *arguments, **options):
        return self.runner.insist(*arguments, **options, **self.variables)

    def flag(self, passcode, name="passcode"):
        return f"--{name}-file {self.runner.file(name, passcode)}"

    def invent(self):
        return self.runner.random.randbytes(8).hex()

    def step(self):
        steps = {
            self.sign_if_open: 44,
            self.unlock: 16,
            self.lock: 16,
            self.sign_with_passcode: 8,
            self.guess: 4,
            self.change: 7,
            self.remove: 5,
        }
        (step,) = self.runner.random.choices(list(steps), steps.values())
        if self.known_in != (now := epoch.value):
            self.states, self.known_in = {FIRST: SHUT, UNLOCKED: SHUT}, now
            # A machine that reboots loses its tokens, and one that hibernates keeps them.
            if self.runner.fate.random() < 0.5:
                for token in self.tokens.glob("*.token"):
                    token.unlink()
        step() if self.passcode else self.set()
        # It is not known on which side of the outage the step fell.
        if self.known_in != (now := epoch.value):
            self.states, self.known_in = (
                {FIRST: EITHER, UNLOCKED: EITHER},
                now + now % 2,
            )

    def expect(self, result, **classes):
        self.was_cut_off = self.was_cut_off or not result
        for name, state in classes.items():
            name = {"first": FIRST, "unlocked": UNLOCKED}[name]
            self.states[name] = state if result else EITHER

    def has_passcode(self):
        return self.insist("status", "status --json").json["passcode"]

    def set(self):
        passcode = self.invent()
        result = self.attempt("passcode set", f"passcode set {self.flag(passcode)}")
        if self.runner.settle(result, False, True, self.has_passcode):
            self.passcode = passcode
            self.expect(result, first=OPEN, unlocked=OPEN)
            for name, rule in RULES.items():
                line = f"key create {name} {rule} --if-missing --json"
                self.keys[name] = public_key(self.insist("key create", line).json)

    def remove(self):
        result = self.attempt("passcode remove", "passcode remove --yes")
        if self.runner.settle(result, True, False, self.has_passcode):
            return self.expect(result, first=SHUT, unlocked=SHUT)
        line = f"sign -k {self.runner.random.choice(list(RULES))} {self.flag(self.passcode)}"
        self.insist("sign: passcode removed", line, expect=[POLICY_NOT_MET])
        for name in RULES:
            self.insist("key delete", f"key delete {name} --yes")
        self.passcode, self.keys = None, {}

    def change(self):
        old, new = self.passcode, self.invent()
        line = f"passcode change {self.flag(old)} {self.flag(new, 'new-passcode')}"
        result = self.attempt("passcode change", line)
        self.expect(result, first=OPEN, unlocked=self.states[UNLOCKED])
        self.passcode = self.runner.settle(
            result, old, new, lambda: next(filter(self.opens, (new, old)), None)
        )

    def opens(self, passcode):
        line, expect = f"unlock {self.flag(passcode)}", [0, WRONG_SECRET]
        while True:
            self.runner.events["guesses that could be wrong"] += 1
            if result := self.attempt("unlock", line, expect=expect):
                return result.returncode == 0

    def guess(self):
        self.runner.events["guesses that could be wrong"] += 1
        line = f"sign -k passcode {self.flag(self.invent())}"
        self.attempt("sign: wrong passcode", line, expect=[WRONG_SECRET])

    def unlock(self):
        result = self.attempt("unlock", f"unlock --for 1h {self.flag(self.passcode)}")
        self.expect(result, first=OPEN, unlocked=OPEN)
        self.was_cut_off = not result

    def lock(self):
        # After a lock or an unlock that was cut off, the kept token may not be the TPM's.
        in_doubt = [6] if self.was_cut_off else []
        result = self.attempt("lock", "lock", expect=[0, *in_doubt])
        self.expect(result, unlocked=SHUT)

    def sign(self, name, run, flags="", expect=OPEN):
        message = self.runner.contents()
        result = run(f"sign: {name}", f"sign -k {name} {flags}", message, expect)
        if result and result.returncode == 0:
            verify(self.keys[name], result.stdout, message)
        return result

    def sign_with_passcode(self):
        self.sign("passcode", self.attempt, self.flag(self.passcode))
        self.states[FIRST] = self.states[FIRST] | OPEN

    def sign_if_open(self):
        name = self.runner.random.choice([FIRST, UNLOCKED, UNLOCKED])
        if result := self.sign(name, self.attempt, expect=EITHER):
            allowed = self.states[name] | (
                SHUT if self.known_in != epoch.value else set()
            )
            assert result.returncode in allowed, (
                f"A key that is {name} may give {allowed}."
            )
            self.states[name] = {result.returncode}

    def audit(self):
        # This also clears away what a `set` or `remove` that was cut off has left.
        line = f"unlock {self.flag(self.passcode or 'none')}"
        self.insist("unlock", line, expect=[0 if self.passcode else POLICY_NOT_MET])
        for name in self.keys:
            self.sign(name, self.insist, self.flag(self.passcode))
        return {"keys": len(self.keys), "passcodes": int(bool(self.passcode))}
