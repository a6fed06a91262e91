"""What each case starts with: a TPM, a home, a bus with no provider yet, and a way to answer prompts."""

import json
import random
from contextlib import ExitStack, closing

from client import Client
from harness.bus import Bus
from harness.machine import Machine
from harness.swtpm import Swtpm

PASSCODE = "open sesame 7"

# It counts its prompts, waits while there is a file `hold`, and cancels if there is no file `answer`.
ASKPASS = """#!/bin/sh
cd "$(dirname "$0")"
echo $$ >> prompts
while [ -e hold ]; do sleep 0.02; done
exec cat answer
"""


class World(Machine):
    def __init__(self, folder, seed):
        self.tpm = Swtpm(folder)
        super().__init__(folder, self.tpm.tcti)
        self.random = random.Random(seed)
        self.cleanup = ExitStack()
        self.bus = Bus(self, folder / "bus")
        self.variables |= self.bus.variables | {"LC_ALL": "C.UTF-8"}
        self.keychain = self / "home/keychain.sqlite"
        (self / "run").mkdir(mode=0o700)
        self.write("askpass", ASKPASS.encode()).chmod(0o700)
        self.write("passcode", PASSCODE.encode())
        self.write("prompts", b"")

    def __enter__(self):
        with self.cleanup:
            self.cleanup.enter_context(self.tpm)
            self.cleanup.enter_context(self.bus)
            self.cleanup = self.cleanup.pop_all()
        return self

    def __exit__(self, *_):
        self.cleanup.close()

    def connect(self):
        return self.cleanup.enter_context(closing(Client(self.bus.address)))

    def serve(self, *flags, **variables):
        """Starts the agent, and gives a client of it. Only the agent can prompt."""
        askpass = str(self / "askpass")
        self.provider = self.bus.agent(*flags, ENCLAVE_ASKPASS=askpass, **variables)
        self.cleanup.enter_context(self.provider)
        return self.connect()

    def serve_gnome_keyring(self):
        self.provider = self.bus.gnome_keyring(self / "gnome")
        self.cleanup.enter_context(self.provider)
        return self.connect()

    def stop(self):
        status = self.provider.stop()
        self.bus.wait_until_vacant()
        return status

    def restart(self, **variables):
        self.stop()
        return self.serve(**variables)

    def log(self):
        log = self / "bus.agent.log"
        return log.read_text(errors="replace") if log.exists() else ""

    def listed(self):
        rows = json.loads(self.ok("secret list --json"))
        return [row for row in rows if row["class"] == "keyring"]

    def set_passcode(self):
        self.ok("passcode set --passcode-file passcode")
        self.unlock()

    def unlock(self):
        self.ok("unlock --passcode-file passcode")

    def answer(self, text=PASSCODE):
        self.write("answer", text.encode())

    def hold_prompts(self):
        self.cleanup.callback(self.write("hold", b"").unlink, missing_ok=True)

    def prompts(self):
        return [int(process) for process in (self / "prompts").read_text().split()]
