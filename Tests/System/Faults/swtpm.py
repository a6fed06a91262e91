"""A real swtpm whose whole state can be saved as files and put back."""

import socket
import struct
import subprocess
import time

INIT, STORE_VOLATILE, STOP = 2, 10, 14
STARTUP, SHUTDOWN, GET_CAPABILITY = 0x144, 0x145, 0x17A
HEADER = 10


def receive(connection):
    """One TPM message, or what there was of it."""
    message = connection.recv(HEADER, socket.MSG_WAITALL)
    if rest := max(int.from_bytes(message[2:6]) - HEADER, 0):
        message += connection.recv(rest, socket.MSG_WAITALL)
    return message


class Swtpm:
    def __init__(self, state, sockets):
        self.path = str(sockets / "swtpm")
        self.process = subprocess.Popen(
            ["swtpm", "socket", "--tpm2", "--tpmstate", f"dir={state}"]
            + ["--server", f"type=unixio,path={self.path}"]
            + ["--ctrl", f"type=unixio,path={self.path}.ctrl"],
            stderr=subprocess.DEVNULL,
        )
        while True:
            try:
                self.stop()
                return
            except (FileNotFoundError, ConnectionRefusedError):
                assert self.process.poll() is None, "swtpm did not start"
                time.sleep(0.005)

    def close(self):
        self.process.kill()
        self.process.wait()

    def exchange(self, message):
        with socket.socket(socket.AF_UNIX) as connection:
            connection.connect(self.path)
            connection.sendall(message)
            return receive(connection)

    def stop(self):
        self._control(STOP)

    def resume(self):
        """Reads the state folder, and deletes the saved memory from it."""
        self._control(INIT, 1)

    def save_memory(self):
        self._control(STORE_VOLATILE)

    def boot(self):
        self.resume()
        self._command(STARTUP, bytes(2))

    def reboot(self):
        self._command(SHUTDOWN, bytes(2))
        self.boot()

    def handles(self, kind):
        listed = self._capability(1, kind << 24, 64)
        return [handle for (handle,) in struct.iter_unpack(">I", listed)]

    def loaded(self):
        return self.handles(0x80) + self.handles(0x02) + self.handles(0x03)

    def stored(self):
        """Indices get random handles, so only their count says anything."""
        return {"parents": self.handles(0x81), "indices": len(self.handles(0x01))}

    def failed_tries(self):
        return self._property(0x20E)

    def has_lockout_password(self):
        return bool(self._property(0x200) & 4)

    def _property(self, number):
        return int.from_bytes(self._capability(6, number, 1)[4:])

    def _capability(self, *question):
        return self._command(GET_CAPABILITY, struct.pack(">III", *question))[9:]

    def _command(self, code, body):
        header = struct.pack(">HII", 0x8001, HEADER + len(body), code)
        reply = self.exchange(header + body)
        assert reply[6:HEADER] == bytes(4), f"the TPM answered {reply.hex()}"
        return reply[HEADER:]

    def _control(self, *words):
        with socket.socket(socket.AF_UNIX) as connection:
            connection.connect(self.path + ".ctrl")
            connection.sendall(struct.pack(f">{len(words)}I", *words))
            assert connection.recv(4) == bytes(4), f"swtpm refused {words}"
