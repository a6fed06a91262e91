"""A FIDO2 token in software, which speaks CTAP 2.0 to libfido2. It protects nothing.

    security_key.py serve FOLDER [--uhid]    on FOLDER/socket, or as a HID device of the kernel
    security_key.py register DEVICE ORIGIN   a browser's part: options in, a credential out, by way of fido2-cred

Files in FOLDER steer it. With `pin` it has that PIN, with `untouched` nobody touches it, and with the same `seed` it is
the same token. It adds a line to `touches` for each touch, and to `wrong-pins` for each wrong PIN since the last right
one.
"""

import base64
import hashlib
import hmac
import json
import os
import socket
import struct
import subprocess
import sys
from datetime import UTC, datetime
from pathlib import Path

import cbor2
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.hazmat.primitives.ciphers import Cipher, algorithms, modes

INIT, CBOR, CANCEL, ERROR = 0x86, 0x90, 0x91, 0xBF
NO_CREDENTIALS, NOT_TOUCHED, PIN_INVALID, PIN_BLOCKED = 0x2E, 0x2F, 0x31, 0x32
PIN_AUTH_INVALID, PIN_REQUIRED = 0x33, 0x36
PRESENT, VERIFIED, ATTESTED, EXTENSIONS = 1, 4, 0x40, 0x80
# Usage page 0xF1D0, with reports of 64 bytes each way.
DESCRIPTOR = bytes.fromhex(
    "06d0f10901a1010920150026ff007508954081020921150026ff00750895409102c0"
)


class Refusal(Exception):
    pass


def sha256(data):
    return hashlib.sha256(data).digest()


def mac(key, *parts):
    return hmac.digest(key, b"".join(parts), "sha256")


def encode(value):
    return cbor2.dumps(value, canonical=True)


def cose(key, algorithm):
    point = key.public_key().public_numbers()
    return {
        1: 2,
        3: algorithm,
        -1: 1,
        -2: point.x.to_bytes(32),
        -3: point.y.to_bytes(32),
    }


def certificate(key):
    name, now = x509.Name.from_rfc4514_string("CN=token"), datetime.now(UTC)
    draft = x509.CertificateBuilder(name, name, key.public_key(), 1, now, now, [])
    return draft.sign(key, hashes.SHA256()).public_bytes(serialization.Encoding.DER)


def cbc(key):
    return Cipher(algorithms.AES(key), modes.CBC(bytes(16)))


class Token:
    def __init__(self, folder):
        self.folder = folder
        seed = folder / "seed"
        self.master = sha256(seed.read_bytes()) if seed.exists() else os.urandom(32)
        self.pin_token = os.urandom(32)
        self.agreement = ec.generate_private_key(ec.SECP256R1())
        self.counter, self.kept = 0, {}

    def answer(self, request):
        commands = {
            1: self.make_credential,
            2: self.get_assertion,
            4: self.get_info,
            6: self.client_pin,
        }
        if request[0] not in commands:
            return b"\1"
        try:
            return b"\0" + encode(
                commands[request[0]](cbor2.loads(request[1:]) if request[1:] else {})
            )
        except Refusal as refusal:
            return bytes(refusal.args)

    @property
    def pin(self):
        file = self.folder / "pin"
        return file.read_bytes().strip() if file.exists() else None

    @property
    def tries(self):
        file = self.folder / "wrong-pins"
        return 8 - (len(file.read_text().split()) if file.exists() else 0)

    def note(self, name):
        with (self.folder / name).open("a") as file:
            file.write("one\n")

    def touch(self):
        if (self.folder / "untouched").exists():
            raise Refusal(NOT_TOUCHED)
        self.note("touches")
        return PRESENT

    def get_info(self, _):
        options = {"rk": True, "up": True, "clientPin": self.pin is not None}
        return {
            1: ["FIDO_2_0"],
            2: ["hmac-secret"],
            3: bytes(16),
            4: options,
            5: 2048,
            6: [1],
        }

    def shared_secret(self, peer):
        numbers = ec.EllipticCurvePublicNumbers(
            int.from_bytes(peer[-2]), int.from_bytes(peer[-3]), ec.SECP256R1()
        )
        return sha256(self.agreement.exchange(ec.ECDH(), numbers.public_key()))

    def client_pin(self, request):
        if request[2] == 1:
            return {3: self.tries}
        if request[2] == 2:
            return {1: cose(self.agreement, -25)}
        if request[2] != 5:
            raise Refusal(1)
        if self.tries == 0:
            raise Refusal(PIN_BLOCKED)
        cipher = cbc(self.shared_secret(request[3]))
        if cipher.decryptor().update(request[6]) != sha256(self.pin)[:16]:
            self.note("wrong-pins")
            raise Refusal(PIN_INVALID)
        (self.folder / "wrong-pins").unlink(missing_ok=True)
        return {2: cipher.encryptor().update(self.pin_token)}

    def verify(self, proof, digest):
        if proof and proof != mac(self.pin_token, digest)[:16]:
            raise Refusal(PIN_AUTH_INVALID)
        return VERIFIED if proof else 0

    def credential(self, site, nonce):
        return nonce + mac(self.master, site.encode(), nonce)

    def key(self, credential):
        return ec.derive_private_key(
            int.from_bytes(mac(self.master, b"key", credential)[:31]), ec.SECP256R1()
        )

    def sign(self, credential, site, flags, rest, digest):
        self.counter += 1
        data = sha256(site.encode()) + struct.pack(">BI", flags, self.counter) + rest
        return data, self.key(credential).sign(data + digest, ec.ECDSA(hashes.SHA256()))

    def make_credential(self, request):
        site, digest = request[2]["id"], request[1]
        if self.pin and 8 not in request:
            raise Refusal(PIN_REQUIRED)
        flags = self.verify(request.get(8), digest) | self.touch() | ATTESTED
        credential = self.credential(site, os.urandom(16))
        rest = (
            bytes(16)
            + len(credential).to_bytes(2)
            + credential
            + encode(cose(self.key(credential), -7))
        )
        if request.get(6, {}).get("hmac-secret"):
            flags, rest = flags | EXTENSIONS, rest + encode({"hmac-secret": True})
        if request.get(7, {}).get("rk"):
            self.kept[site] = credential
        data, signature = self.sign(credential, site, flags, rest, digest)
        statement = {"alg": -7, "sig": signature}
        if (self.folder / "certified").exists():
            statement["x5c"] = [certificate(self.key(credential))]
        return {1: "packed", 2: data, 3: statement}

    def get_assertion(self, request):
        site, digest, rest = request[1], request[2], b""
        flags = self.verify(request.get(6), digest)
        offered = [each["id"] for each in request.get(3, [])] or [
            self.kept.get(site, b"")
        ]
        credential = next(
            (each for each in offered if each == self.credential(site, each[:16])), None
        )
        if not credential:
            raise Refusal(NO_CREDENTIALS)
        if request.get(5, {}).get("up", True):
            flags |= self.touch()
        if wanted := request.get(4, {}).get("hmac-secret"):
            cipher = cbc(self.shared_secret(wanted[1]))
            secret = mac(
                self.master,
                credential,
                bytes([flags & VERIFIED]),
                cipher.decryptor().update(wanted[2]),
            )
            flags, rest = (
                flags | EXTENSIONS,
                encode({"hmac-secret": cipher.encryptor().update(secret)}),
            )
        data, signature = self.sign(credential, site, flags, rest, digest)
        return {1: {"id": credential, "type": "public-key"}, 2: data, 3: signature}


def converse(token, read, write):
    """CTAPHID, in reports of 64 bytes."""
    while report := read():
        channel, command, length = struct.unpack(">4sBH", report[:7])
        body = report[7:]
        while len(body) < length:
            body += read()[5:]
        if command == CANCEL:
            continue
        if command == INIT:
            # It has CBOR, and no U2F.
            reply = body[:8] + os.urandom(4) + bytes([2, 1, 0, 0, 0x0C])
        else:
            command, reply = (
                (CBOR, token.answer(body[:length]))
                if command == CBOR
                else (ERROR, b"\1")
            )
        write(
            (struct.pack(">4sBH", channel, command, len(reply)) + reply[:57]).ljust(
                64, b"\0"
            )
        )
        for number, start in enumerate(range(57, len(reply), 59)):
            write(
                (channel + bytes([number]) + reply[start : start + 59]).ljust(64, b"\0")
            )


def serve_socket(token):
    with socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET) as listener:
        listener.bind(str(token.folder / "starting"))
        listener.listen()
        (token.folder / "starting").rename(token.folder / "socket")
        while True:
            with listener.accept()[0] as client:
                # What the host writes starts with a report ID.
                converse(token, lambda: client.recv(65)[1:], client.send)


def serve_uhid(token):
    create, output, new_input, usb = 11, 6, 12, 3
    device = os.open("/dev/uhid", os.O_RDWR)
    identity = b"A token in software", b"", b"", len(DESCRIPTOR), usb, 0x1209, 1, 0, 0
    os.write(
        device, struct.pack("=I128s64s64sHHIIII4096s", create, *identity, DESCRIPTOR)
    )

    def read():
        while True:
            event = os.read(device, 4380)
            if struct.unpack_from("=I", event) == (output,):
                return event[5:69]

    converse(
        token,
        read,
        lambda report: os.write(device, struct.pack("=IH", new_input, 64) + report),
    )


def url(data):
    return base64.urlsafe_b64encode(data).decode().rstrip("=")


def register(device, origin, *flags):
    options = json.load(sys.stdin)
    client = json.dumps(
        {"type": "webauthn.create", "challenge": options["challenge"], "origin": origin}
    ).encode()
    digest, user = (
        sha256(client),
        base64.urlsafe_b64decode(options["user"]["id"] + "=="),
    )
    lines = (
        base64.b64encode(digest).decode(),
        options["rp"]["id"],
        "user",
        base64.b64encode(user).decode(),
        "",
    )
    made = subprocess.check_output(
        ["fido2-cred", "-M", *flags, device], input="\n".join(lines), text=True
    ).split()
    data, credential, signature = map(base64.b64decode, made[3:6])
    attestation = {
        "fmt": made[2],
        "authData": cbor2.loads(data),
        "attStmt": {"alg": -7, "sig": signature},
    }
    response = {
        "clientDataJSON": url(client),
        "attestationObject": url(encode(attestation)),
    }
    print(
        json.dumps({"id": url(credential), "type": "public-key", "response": response})
    )


if __name__ == "__main__":
    if sys.argv[1] == "register":
        register(*sys.argv[2:])
    else:
        (serve_uhid if "--uhid" in sys.argv else serve_socket)(Token(Path(sys.argv[2])))
