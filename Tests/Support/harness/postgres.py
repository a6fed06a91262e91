"""A PostgreSQL cluster of the tests' own."""

import contextlib
import os
import signal
import subprocess
import uuid
from pathlib import Path

from harness import REPOSITORY, require
from harness.processes import Server, Word, free_port, until

# Scripts/setup only unpacks it, unless the machine has it.
UNPACKED = REPOSITORY / ".build/postgresql"


def program(name: str) -> Path:
    pattern = f"usr/lib/postgresql/*/bin/{name}"
    found = sorted(UNPACKED.glob(pattern)) or sorted(Path("/").glob(pattern))
    require(found, f"There is no {name}. Run: Scripts/setup --fleet")
    return found[-1]


class Cluster(Server):
    """On a port of the loopback. It trusts the role `test`, and asks any other for TLS and its password."""

    def __init__(self, folder: Path, *settings: str) -> None:
        self.data, self.port = folder / "cluster", free_port()
        libraries = ":".join(map(str, UNPACKED.glob("usr/lib/*-linux-*")))
        self.variables = {"LD_LIBRARY_PATH": libraries, "HOME": str(folder)}
        # PostgreSQL will not run as root. In a user namespace, root is nobody, and keeps its files.
        user = ["/usr/bin/unshare", "--user"] if os.geteuid() == 0 else []
        self.run(*user, program("initdb"), "--no-sync", "-U", "test", self.data)
        (self.data / "pg_hba.conf").write_text(
            "host all test 127.0.0.1/32 trust\n"
            "hostssl all all 127.0.0.1/32 scram-sha-256\n"
        )
        usual = ["listen_addresses=127.0.0.1", "unix_socket_directories=", "jit=off"]
        flags = [f"--{each}" for each in (*usual, f"port={self.port}", *settings)]
        command: list[Word] = [*user, program("postgres"), "-D", self.data, *flags]
        options = {"env": self.variables, "cwd": folder}
        super().__init__(command, self.answers, folder / "cluster.log", **options)

    def run(self, *words: Word, data: str = "") -> str:
        result = subprocess.run(
            words,
            input=data,
            env=self.variables,
            capture_output=True,
            text=True,
            check=False,
        )
        require(result.returncode == 0, f"{words[0]} failed: {result.stderr}")
        return result.stdout.strip()

    def answers(self) -> bool:
        with contextlib.suppress(AssertionError):
            return self.sql("select 1") == "1"
        return False

    def url(self, database: str = "postgres", port: int | None = None) -> str:
        return f"postgresql://test@127.0.0.1:{port or self.port}/{database}"

    def sql(self, text: str, url: str = "") -> str:
        flags = ("-XqAt", "--set=ON_ERROR_STOP=1")
        return self.run(program("psql"), *flags, url or self.url(), data=text)

    def new_registry(self, port: int | None = None) -> str:
        """The URL of an empty schema."""
        name = f"r{uuid.uuid4().hex}"
        self.sql(f"create schema {name}")
        return f"{self.url(port=port)}?options=-csearch_path%3D{name}"

    def signal(self, number: int) -> list[int]:
        """Sends it to every process of the cluster, and gives them."""
        main = self.process.pid
        os.kill(main, signal.SIGSTOP)
        children = Path(f"/proc/{main}/task/{main}/children").read_text()
        everyone = [*map(int, children.split()), main]
        for each in everyone:
            with contextlib.suppress(ProcessLookupError):
                os.kill(each, number)
        return everyone

    def crash(self) -> None:
        """Kills it outright. It can be started again."""
        everyone = self.signal(signal.SIGKILL)
        self.process.wait()

        def is_gone(process: int) -> bool:
            try:
                return ") Z " in Path(f"/proc/{process}/stat").read_text()
            except OSError:
                return True

        until(lambda: all(map(is_gone, everyone)), "the cluster to end")

    def kill(self) -> None:
        """Quitting, unlike a kill, frees its shared memory."""
        if self.is_running:
            self.signal(signal.SIGCONT)
            self.process.send_signal(signal.SIGQUIT)
            self.process.wait()
