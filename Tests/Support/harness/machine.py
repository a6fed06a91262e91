"""Where the programs under test run: a working folder, a TPM, and an environment that leads nowhere else."""

import os
import subprocess
from contextlib import ExitStack
from pathlib import Path
from typing import Any

from harness import require
from harness.processes import PATIENCE, Server, Word, accepts

# Its output is bytes, unless the machine's `options` ask for text.
Result = subprocess.CompletedProcess[Any]


def program(name: str = "enclave") -> Path:
    """The `enclave` that ENCLAVE_PROGRAM names, or another program beside it."""
    given = os.environ.get("ENCLAVE_PROGRAM", "")
    require(given, "ENCLAVE_PROGRAM is not set. Scripts/test sets it.")
    enclave = Path(given).resolve()
    path = enclave if name == "enclave" else enclave.with_name(name)
    is_program = path.is_file() and os.access(path, os.X_OK)
    require(is_program, f"{path} is not a program. Check ENCLAVE_PROGRAM.")
    return path


def isolation(folder: Path, tcti: str) -> dict[str, str]:
    """The variables that keep a program from this machine's own TPM, keys, tokens and presence service."""
    return {
        "ENCLAVE_TPM": tcti,
        "TPM2TOOLS_TCTI": tcti,
        "TPM2OPENSSL_TCTI": tcti,
        "ENCLAVE_HOME": str(folder / "home"),
        "ENCLAVE_RUNTIME_DIR": str(folder / "run"),
        "ENCLAVE_PRESENCE_SOCKET": str(folder / "no-service"),
    }


def expect(result: Result, status: int = 0, *phrases: str) -> Result:
    """Demands an exit status, and phrases among the errors."""
    said = result.stderr
    if isinstance(said, bytes):
        said = said.decode(errors="replace")
    line = " ".join(map(str, result.args))
    ending = f"exits {result.returncode}, not {status}"
    require(result.returncode == status, f"`{line:.300}` {ending}: {said:.2000}")
    for phrase in phrases:
        require(phrase in said, f"No '{phrase}' in: {said}")
    return result


class Machine:
    """A command is given as a line, which is split at spaces, and then words, which are not."""

    def __init__(self, folder: Path, tcti: str, enclave: Path | None = None) -> None:
        self.folder = folder
        self.program = enclave or program()
        self.variables = isolation(folder, tcti) | {
            "PATH": f"{self.program.parent}:{os.environ['PATH']}",
            "HOME": str(folder),
        }
        for name in ("LD_LIBRARY_PATH", "TSAN_OPTIONS"):
            if value := os.environ.get(name):
                self.variables[name] = value
        # For each run of the program: what comes before it, and the flags that come first after it.
        self.wrapper: list[str] = []
        self.flags: list[str] = []
        # For Popen, such as the user to run as.
        self.options: dict[str, Any] = {}
        self.seconds_until_hung: float = PATIENCE

    def __truediv__(self, name: str) -> Path:
        return self.folder / name

    def write(self, name: str, contents: bytes) -> Path:
        (self / name).write_bytes(contents)
        return self / name

    def words(self, line: str, *words: Word) -> list[Word]:
        return [*self.wrapper, self.program, *self.flags, *line.split(), *words]

    def run(
        self, line: str, *words: Word, data: bytes | Path = b"", **variables: str
    ) -> Result:
        """Runs the program, however it ends."""
        return self.execute(self.words(line, *words), data, **variables)

    def ok(self, line: str, *words: Word, data: bytes | Path = b"") -> bytes:
        """The output of the program, which has to succeed."""
        output: bytes = expect(self.run(line, *words, data=data)).stdout
        return output

    def tool(self, line: Word, *words: Word, data: bytes | Path = b"") -> bytes:
        """The output of another program, which has to succeed."""
        first = line.split() if isinstance(line, str) else [line]
        output: bytes = expect(self.execute([*first, *words], data)).stdout
        return output

    def execute(
        self, command: list[Word], data: bytes | Path = b"", **variables: str
    ) -> Result:
        """`data` is standard input: bytes go through a pipe, and a path is opened."""
        with ExitStack() as stack:
            if isinstance(data, Path):
                source = stack.enter_context(data.open("rb"))
                return self.finish(self.start(command, variables, stdin=source))
            process = self.start(command, variables, stdin=subprocess.PIPE)
            return self.finish(process, data)

    def start(
        self,
        command: list[Word],
        variables: dict[str, str] | None = None,
        **options: Any,
    ) -> subprocess.Popen[Any]:
        """With no terminal, nothing can prompt whoever runs the tests."""
        usual: dict[str, Any] = {
            "stdin": subprocess.DEVNULL,
            "stdout": subprocess.PIPE,
            "stderr": subprocess.PIPE,
            "start_new_session": True,
        }
        return subprocess.Popen(command, **usual | self.setting(variables) | options)

    def finish(self, process: subprocess.Popen[Any], data: bytes = b"") -> Result:
        with process:
            try:
                streams = process.communicate(data or None, self.seconds_until_hung)
            finally:
                process.kill()
        return subprocess.CompletedProcess(process.args, process.returncode, *streams)

    def server(self, command: list[Word], socket: Path, **options: Any) -> Server:
        """Not yet started. It is ready once `socket` takes connections, and its log is beside that."""
        log = Path(f"{socket}.log")
        return Server(command, lambda: accepts(socket), log, **self.setting() | options)

    def setting(self, variables: dict[str, str] | None = None) -> dict[str, Any]:
        """The options of Popen that put a program on this machine."""
        environment = self.variables | (variables or {})
        return {"cwd": self.folder, "env": environment} | self.options
