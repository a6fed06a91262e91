"""A TPM, a home and a working folder, on which the command runs with or without a fault."""

import contextlib
import os
import shutil
import subprocess
import tempfile
from pathlib import Path

from relay import Relay
from swtpm import Swtpm

HANG_SECONDS = 60


class Machine:
    def __init__(self, program, scratch):
        self.program = program
        self.root = Path(tempfile.mkdtemp(dir=scratch))
        self.folder, self.log = self.root / "files", self.root / "log"
        (self.folder / "tpm").mkdir(parents=True)
        self.tpm = Swtpm(self.folder / "tpm", self.root)
        self.relay = Relay(self.root / "relay", self.tpm)
        tcti = f"swtpm:path={self.root}/relay"
        self.plain = {
            "PATH": f"{program.parent}:{os.environ['PATH']}",
            "TPM2TOOLS_TCTI": tcti,
            "TPM2OPENSSL_TCTI": tcti,
        }
        self.variables = self.plain | {
            "LD_PRELOAD": f"{scratch}/disk.so",
            "ENCLAVE_TPM": tcti,
            "ENCLAVE_HOME": f"{self.folder}/home",
            "ENCLAVE_RUNTIME_DIR": f"{self.folder}/run",
            "ENCLAVE_PRESENCE_SOCKET": f"{scratch}/no-service",
            "ENCLAVE_NO_PROMPT": "1",
        }
        self.options = []
        # The files as they were before the operation.
        self.before = {}
        # Whether the operation has failed since then.
        self.has_failed = False

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.relay.close()
        self.tpm.close()
        shutil.rmtree(self.root)

    def __truediv__(self, name):
        return self.folder / name

    def spawn(self, words, variables):
        return subprocess.run(
            words,
            cwd=self.folder,
            env=variables,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            timeout=HANG_SECONDS,
            check=False,
        )

    def words(self, line):
        return [self.program, "--json", *self.options, *line.split()]

    def run(self, line):
        return self.spawn(self.words(line), self.variables)

    def ok(self, line):
        return succeeded(self.run(line), line)

    def tool(self, line):
        """Runs another project's program."""
        return succeeded(self.spawn(line.split(), self.plain), line)

    @contextlib.contextmanager
    def suffering(self, fault, timeout=None):
        """Lets `fault` strike what runs inside, or with None only takes notes."""
        is_on_disk = fault is None or fault.is_on_disk
        usual = self.variables
        self.relay.arm(None if is_on_disk else fault)
        self.log.write_text("")
        if is_on_disk:
            self.variables = usual | {
                "FAULT_ROOT": f"{self.root}/",
                "FAULT_LOG": str(self.log),
                "FAULT_KIND": fault.kind if fault else "",
                "FAULT_STEP": str(fault.step if fault else 0),
            }
        self.options = [f"--timeout={timeout}ms"] if timeout else []
        try:
            yield
        finally:
            self.exchanges = self.relay.exchanges
            self.calls = self.log.read_text().splitlines()
            self.was_struck = self.relay.has_struck or (
                fault is not None and len(self.calls) >= fault.step
            )
            self.variables, self.options = usual, []
            self.relay.arm(None)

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
        return self.files()

    def restore(self, snapshot):
        self.tpm.stop()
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
        self.tpm.resume()
        self.before, self.has_failed = self.files(), False


def succeeded(result, line):
    said = result.stderr.decode(errors="replace").strip()
    assert result.returncode == 0, f"'{line}' then exits {result.returncode}: {said}"
    return result.stdout
