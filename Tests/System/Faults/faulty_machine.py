"""A machine on which one thing can go wrong, and whose files and TPM can be put back as they were."""

import contextlib
import os
import shutil
import tempfile
from pathlib import Path

from harness.machine import Machine, expect
from harness.relay import Relay
from harness.swtpm import NV_INDICES, PERSISTENT, Swtpm


class FaultyMachine(Machine):
    def __init__(self, scratch):
        self.root = Path(tempfile.mkdtemp(dir=scratch))
        folder, self.log = self.root / "files", self.root / "log"
        (folder / "tpm").mkdir(parents=True)
        self.tpm = Swtpm(folder / "tpm", self.root / "swtpm", is_powered=False)
        self.relay = Relay(self.root / "relay", self.tpm.socket)
        super().__init__(folder, self.relay.tcti)
        self.variables |= {"LD_PRELOAD": f"{scratch}/disk.so", "ENCLAVE_NO_PROMPT": "1"}
        self.flags = ["--json"]
        # The files as they were before the operation.
        self.before = {}
        # Whether the operation has failed since then.
        self.has_failed = False
        # The kernel's keyring, if the tokens are in one, and its keys before the operation.
        self.keyring, self.keys_before = None, {}
        # Ends the servers that an operation's scene has started.
        self.cleanup = contextlib.ExitStack()

    def __enter__(self):
        self.tpm.start()
        return self

    def __exit__(self, *_):
        self.cleanup.close()
        self.relay.close()
        self.tpm.kill()
        shutil.rmtree(self.root)

    @property
    def is_killing(self):
        return self.variables.get("FAULT_KIND") == "kill"

    def tool(self, line):
        """Another project's program is a witness, so it runs without the preloaded library."""
        return expect(self.execute(line.split(), LD_PRELOAD="")).stdout

    @contextlib.contextmanager
    def suffering(self, fault, timeout=None):
        """Lets `fault` strike what runs inside, or with None only takes notes."""
        usual = self.variables, self.flags
        self.log.write_text("")
        (self.root / "relief").unlink(missing_ok=True)
        if fault is None or fault.is_on_disk:
            self.relay.arm(None)
            self.variables = self.variables | {
                "FAULT_ROOT": f"{self.root}/",
                "FAULT_LOG": str(self.log),
                "FAULT_RELIEF": str(self.root / "relief"),
                "FAULT_KIND": fault.kind if fault else "",
                "FAULT_STEP": str(fault.step if fault else 0),
            }
        else:
            fault.arm(self.relay)
        if timeout:
            self.flags = [*self.flags, f"--timeout={timeout}ms"]
        try:
            yield
        finally:
            self.relay.relent()
            self.exchanges = self.relay.exchanges
            self.calls = self.log.read_text().splitlines()
            self.was_struck = self.relay.has_struck or (
                fault is not None and len(self.calls) >= fault.step
            )
            self.variables, self.flags = usual
            self.relay.arm(None)

    def relent(self):
        """Ends a stall or a full disk, for a program that is still running."""
        self.relay.relent()
        (self.root / "relief").touch()

    @contextlib.contextmanager
    def holding_earlier_tokens(self):
        """Only inside, since a command that meets a revoked token notes that the lock is in doubt."""
        files = {file: file.read_bytes() for file in self.folder.rglob("*.token")}
        keys = self.keyring.keys() if self.keyring else {}
        earlier = {self / n: c for n, c in self.before.items() if n.endswith(".token")}
        self._hold_tokens(files | earlier, keys | self.keys_before)
        yield
        self._hold_tokens(files, keys)

    def _hold_tokens(self, files, keys):
        for file in self.folder.rglob("*.token"):
            file.unlink()
        for file, content in files.items():
            file.write_bytes(content)
        if self.keyring:
            self.keyring.restore(keys)

    def stored_in_tpm(self):
        """Indices get random handles, so only their count says anything."""
        return {
            "parents": self.tpm.handles(PERSISTENT),
            "indices": len(self.tpm.handles(NV_INDICES)),
        }

    def files(self):
        """Each file's bytes, and None for a folder. A folder comes before its files."""
        found, start = {}, len(str(self.folder)) + 1
        pending = [self.folder]
        while pending:
            for entry in os.scandir(pending.pop()):
                if entry.is_dir():
                    found[entry.path[start:]] = None
                    pending.append(entry.path)
                elif entry.is_file():
                    with open(entry.path, "rb", buffering=0) as file:
                        found[entry.path[start:]] = file.readall()
        return found

    def snapshot(self):
        self.tpm.save_memory()
        if self.keyring:
            self.keys_before = self.keyring.keys()
        return self.files()

    def restore(self, snapshot):
        self.tpm.halt()
        present = self.files()
        for name in reversed(present):
            if name not in snapshot:
                (os.rmdir if present[name] is None else os.unlink)(self / name)
        for name, content in snapshot.items():
            if present.get(name, False) != content:
                if content is None:
                    (self / name).mkdir()
                else:
                    (self / name).write_bytes(content)
        (self.root / "relay.lock").write_bytes(b"")
        if self.keyring:
            self.keyring.restore(self.keys_before)
        self.tpm.resume()
        self.before, self.has_failed = self.files(), False
