"""Makes Yubico OTPs with pyca/cryptography, for a token whose secrets follow from a name.

Usage: yubikey.py NAME,... [COUNTER[.USE]]...

For each name it writes NAME.csv as ykman does, NAME.COUNTER[.USE] for each counter, and
the spoilt OTPs NAME.other-key, NAME.other-id and NAME.bad-crc.
"""

import struct
import sys
from pathlib import Path

from cryptography.hazmat.primitives.ciphers import Cipher, algorithms, modes
from encoding import sha256

MODHEX = str.maketrans("0123456789abcdef", "cbdefghijklnrtuv")


def crc16(data):
    crc = 0xFFFF
    for byte in data:
        crc ^= byte
        for _ in range(8):
            crc = (crc >> 1) ^ (0x8408 if crc & 1 else 0)
    return crc ^ 0xFFFF


def write_token(name, counters):
    secrets = sha256(name.encode())
    public, private, key = (
        secrets[:6].hex().translate(MODHEX),
        secrets[6:12],
        secrets[16:],
    )

    def press(label, counter, use=0, private=private, key=key, damage=0):
        body = private + struct.pack("<H3sBH", counter, b"now", use, 0x1234)
        block = body + struct.pack("<H", crc16(body) ^ damage)
        sealed = Cipher(algorithms.AES(key), modes.ECB()).encryptor().update(block)
        Path(f"{name}.{label}").write_text(
            f"{public}{sealed.hex().translate(MODHEX)}\n"
        )

    Path(f"{name}.csv").write_text(
        f"7654321,{public},{private.hex()},{key.hex()},,2024-01-02T03:04:05,\n"
    )
    for label in counters:
        press(label, *map(int, label.split(".")))
    press("other-key", 30000, key=bytes(16))
    press("other-id", 30000, private=private[:5] + bytes([private[5] ^ 1]))
    press("bad-crc", 30000, damage=1)


if __name__ == "__main__":
    for each in sys.argv[1].split(","):
        write_token(each, sys.argv[2:])
