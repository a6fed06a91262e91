"""The machine that is measured: its scratch folders, its TPM, and a key and a passcode to start from."""

import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path

import programs
from harness import REPOSITORY
from harness.machine import Machine
from harness.processes import Word
from harness.swtpm import Swtpm

PAYLOAD = b"Pay 10 to account 42\n"
KEY = "bench"
# Benchmarks/API has it too.
PASSCODE = "bench passcode"


@dataclass(frozen=True)
class Sizes:
    short_rounds: int
    long_rounds: int
    slow_rounds: int
    mebibytes: int
    lines: int
    keys: int
    items: int
    notes: int
    repeats: int


FULL = Sizes(
    short_rounds=51,
    long_rounds=5,
    slow_rounds=3,
    mebibytes=1024,
    lines=10_000,
    keys=10_000,
    items=100_000,
    notes=5_000,
    repeats=100,
)
QUICK = Sizes(
    short_rounds=3,
    long_rounds=2,
    slow_rounds=1,
    mebibytes=8,
    lines=100,
    keys=100,
    items=1_000,
    notes=20,
    repeats=16,
)


class BenchMachine(Machine):
    """Its own folder, which holds the home, is on the disk. The TPM and the tokens are in `memory`."""

    def __init__(self, sizes: Sizes, memory: Path, disk: Path) -> None:
        self.sizes, self.memory = sizes, memory
        self.tpm = Swtpm(memory)
        super().__init__(disk, self.tpm.tcti, programs.enclave())
        self.seconds_until_hung = 3600
        self.variables |= {
            "PATH": f"{REPOSITORY}/.build/age/bin:{self.variables['PATH']}",
            "XDG_RUNTIME_DIR": str(memory),
            "ENCLAVE_RUNTIME_DIR": str(memory / "run"),
            "ENCLAVE_PRESENCE_SOCKET": str(memory / "presence"),
            "SYSTEMD_CREDENTIAL_SECRET": str(disk / "credential.secret"),
        }
        (memory / "run").mkdir(mode=0o700)
        self.payload = self.write("payload", PAYLOAD)
        self.passcode = self.write("passcode", PASSCODE.encode())
        maker = self.tpm.manufacture("--lock-nvram")
        self.roots = self.write("roots", maker.root + maker.issuer)

    def make_key(self, name: str, *flags: Word) -> Path:
        """Gives the file of the public key."""
        self.ok("key create", name, "--if-missing", *flags)
        return self.write(f"{name}.pem", self.ok("key public", name))


@contextmanager
def opened(sizes: Sizes, memory: Path, disk: Path) -> Iterator[BenchMachine]:
    with ExitStack() as stack:

        def scratch(parent: Path) -> Path:
            folder = tempfile.TemporaryDirectory(prefix="bench-", dir=parent.resolve())
            return Path(stack.enter_context(folder))

        bench = BenchMachine(sizes, scratch(memory), scratch(disk))
        stack.enter_context(bench.tpm)
        bench.make_key(KEY)
        bench.ok("passcode set --passcode-file", bench.passcode)
        yield bench
