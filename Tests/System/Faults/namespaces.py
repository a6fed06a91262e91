"""What needs a user namespace: the real presence service, and a keyring of the test's own. Neither needs root."""

import ctypes
import os
import platform
import struct
import subprocess
import sys
import sysconfig
from pathlib import Path

from harness import Skipped
from harness.bus import CONFIGURATION
from harness.machine import program

# The service takes the test's user for root, for whom it never asks polkit. So pam_permit stands for a finger.
SERVICE = """
for folder in /run /var/lib /etc/pam.d; do mount -t tmpfs tmpfs $folder; done
mkdir -p /run/dbus /run/layer/bin /run/layer/$MODULES /var/lib/fprint/root/driver/device
echo print >/var/lib/fprint/root/driver/device/7
echo 'auth required pam_fprintd.so' >/etc/pam.d/enclave-biometry
touch /run/layer/bin/fprintd-list
ln -s pam_permit.so /run/layer/$MODULES/pam_fprintd.so
mount -t overlay overlay -o lowerdir=/run/layer:/usr /usr
echo "$BUS" >/run/bus.conf
setpriv --pdeathsig KILL dbus-daemon --nofork --config-file /run/bus.conf &
until [ -S /run/dbus/system_bus_socket ]; do kill -0 $!; sleep 0.01; done
exec "$@"
"""

ADD_KEY, KEYCTL = {"x86_64": (248, 250)}.get(platform.machine(), (217, 219))
SET_PERMISSIONS, DESCRIBE, CLEAR, LINK, UNLINK, READ = 5, 6, 7, 8, 9, 11
THREAD_KEYRING, USER_ALONE, KEY_REVOKED = -1, 0x003F0000, 128
HOLDER = Path(__file__).with_name("keyring_holder.py")


def unshare(*flags):
    command = ["unshare", *flags]
    if subprocess.run([*command, "true"], capture_output=True, check=False).returncode:
        raise Skipped("this machine allows no user namespace")
    return command


def start_presence_service(machine):
    socket = machine.root / "presence"
    command = [*unshare("--map-root-user", "--mount"), "sh", "-ec", SERVICE, "-"]
    command += [program("enclave-presenced"), "--socket", socket]
    variables = {
        "PATH": os.environ["PATH"],
        "MODULES": f"lib/{sysconfig.get_config_var('MULTIARCH')}/security",
        "BUS": CONFIGURATION.format(address="unix:path=/run/dbus/system_bus_socket"),
    }
    machine.cleanup.enter_context(machine.server(command, socket, env=variables))
    machine.variables["ENCLAVE_PRESENCE_SOCKET"] = str(socket)
    del machine.variables["ENCLAVE_NO_PROMPT"]


def use_kernel_keyring(machine):
    machine.keyring = KernelKeyring(machine)
    machine.wrapper = machine.keyring.entrance
    del machine.variables["ENCLAVE_RUNTIME_DIR"]
    # Where a token goes when the kernel refuses it.
    machine.variables["XDG_RUNTIME_DIR"] = str(machine / "run")


def system_call(*arguments):
    words = [ctypes.c_long(a) if isinstance(a, int) else a for a in arguments]
    result = ctypes.CDLL(None, use_errno=True).syscall(*words)
    if result < 0:
        raise OSError(ctypes.get_errno(), "The kernel's keyring refuses the test")
    return result


def fetch(operation, key):
    buffer = ctypes.create_string_buffer(4096)
    length = system_call(KEYCTL, operation, key, buffer, len(buffer))
    return buffer.raw[:length]


class KernelKeyring:
    """The user keyring of a new namespace. Its keys obey their user outside it too, so they can be put back."""

    def __init__(self, machine):
        # With the same number inside, the command would take this for a unit's sandbox, and use files.
        user = os.getuid() + 54321
        command = unshare(f"--map-user={user}", f"--map-group={user}", "--mount")
        command += [
            "--keep-caps",
            sys.executable,
            "-BS",
            HOLDER,
            machine.root.parent,
            str(KEYCTL),
        ]
        holder = machine.start(command, stdin=subprocess.PIPE, stderr=None)
        machine.cleanup.enter_context(holder)
        self.serial = int(holder.stdout.readline())
        if self.serial < 0:
            raise Skipped("this machine allows no keyring")
        self.entrance = ["nsenter", "--user", "--mount", "--preserve-credentials"]
        self.entrance += [f"--target={holder.pid}", "env", "-C", machine.folder]

    def keys(self):
        found = {}
        for (key,) in struct.iter_unpack("i", fetch(READ, self.serial)):
            try:
                name = fetch(DESCRIBE, key).rstrip(b"\0").split(b";")[-1]
                found[name] = fetch(READ, key)
            except OSError as error:
                # A kill can leave a key revoked, but still linked.
                if error.errno != KEY_REVOKED:
                    raise
        return found

    def restore(self, keys):
        system_call(KEYCTL, CLEAR, self.serial)
        for name, value in keys.items():
            # Only whoever possesses a new key may change it.
            key = system_call(ADD_KEY, b"user", name, value, len(value), THREAD_KEYRING)
            system_call(KEYCTL, SET_PERMISSIONS, key, USER_ALONE)
            system_call(KEYCTL, LINK, key, self.serial)
            system_call(KEYCTL, UNLINK, key, THREAD_KEYRING)
