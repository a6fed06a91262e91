"""A session bus of a test's own, and the providers of the Secret Service that run on it."""

import os
import sysconfig
from pathlib import Path

from harness import REPOSITORY, Skipped
from harness.machine import Machine
from harness.processes import Server, Word, accepts, until

SECRETS = "org.freedesktop.secrets"

# With no service folders, it can never start a provider by itself. The limit is that of a desktop's session bus.
CONFIGURATION = """<busconfig><type>session</type><listen>{address}</listen>
<policy context="default"><allow send_destination="*"/><allow receive_sender="*"/><allow own="*"/></policy>
<limit name="max_message_size">1000000000</limit></busconfig>
"""


def unpacked(name: str, folder: str) -> list[Word]:
    """The command for a program that is installed, or that Scripts/setup has unpacked into .build/`folder`."""
    if (installed := Path("/usr/bin", name)).is_file():
        return [installed]
    root = REPOSITORY / ".build" / folder
    if not (root / "usr/bin" / name).is_file():
        raise Skipped(f"there is no {name}")
    libraries = root / "usr/lib" / sysconfig.get_config_var("MULTIARCH")
    return ["env", f"LD_LIBRARY_PATH={libraries}", root / "usr/bin" / name]


class Bus(Server):
    """Listens at `socket`. A program is on it, and on no other bus, if it has `variables`."""

    def __init__(self, machine: Machine, socket: Path) -> None:
        self.machine, self.socket = machine, socket
        self.address = f"unix:path={socket}"
        self.variables = {
            "DBUS_SESSION_BUS_ADDRESS": self.address,
            "DBUS_SYSTEM_BUS_ADDRESS": "disabled:",
        }
        file = Path(f"{socket}.conf")
        file.write_text(CONFIGURATION.format(address=self.address))
        super().__init__(
            ["dbus-daemon", "--nofork", "--config-file", file],
            lambda: accepts(socket),
            Path(f"{socket}.log"),
            **machine.setting(),
        )

    def ask(self, name: str, path: str, method: str, text: str) -> str:
        """The answer to a call with one string, or nothing after an error."""
        command: list[Word] = ["dbus-send", f"--bus={self.address}", f"--dest={name}"]
        command += ["--print-reply=literal", path, method, f"string:{text}"]
        return os.fsdecode(self.machine.execute(command).stdout)

    def owner(self) -> int | None:
        """The process that has the Secret Service's name."""
        method = "org.freedesktop.DBus.GetConnectionUnixProcessID"
        words = self.ask("org.freedesktop.DBus", "/", method, SECRETS).split()
        return int(words[-1]) if words else None

    def wait_until_vacant(self) -> None:
        until(lambda: self.owner() is None, "the provider to leave the bus")

    def agent(self, *flags: Word, **variables: str) -> Server:
        """Not yet started."""
        command = self.machine.words("agent --secret-service", *flags)
        log = Path(f"{self.socket}.agent.log")
        setting = self.machine.setting(self.variables | variables)
        return Server(command, self.owner, log, **setting)

    def gnome_keyring(self, home: Path) -> Server:
        """Not yet started, and to be started once. It keeps an unlocked default collection under `home`."""

        def has_default() -> bool:
            method = "org.freedesktop.Secret.Service.ReadAlias"
            path = "/org/freedesktop/secrets"
            return "collection" in self.ask(SECRETS, path, method, "default")

        runtime = Path(f"{self.socket}.run")
        for folder in (home, runtime):
            folder.mkdir(mode=0o700, exist_ok=True)
        # It reads its password from standard input.
        command: list[Word] = ["bash", "-c", 'exec "$@" < <(printf password)', "-"]
        command += unpacked("gnome-keyring-daemon", "gnome-keyring")
        command += ["--foreground", "--components=secrets", "--unlock"]
        folders = {"HOME": str(home), "XDG_RUNTIME_DIR": str(runtime)}
        setting = self.machine.setting(self.variables | folders)
        return Server(command, has_default, Path(f"{self.socket}.gnome.log"), **setting)
