"""With its parent's seed taken from swtpm's state, a wallet's password is cheap to guess, unless it has the second lock."""

import base64
import hashlib
import hmac
import os
from pathlib import Path

from cryptography.exceptions import InvalidTag
from cryptography.hazmat.primitives import hashes
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.hazmat.primitives.ciphers import Cipher, algorithms, modes
from cryptography.hazmat.primitives.ciphers.aead import AESGCM
from cryptography.hazmat.primitives.kdf.hkdf import HKDF
from scenario import shell
from tools import areas, blocks, fields

os.environ["ENCLAVE_TPM"] = "simulator"
shell("""trap 'enclave simulator stop' EXIT
echo sesame >right; echo barley >wrong
enclave wallet create plain message --require password --password-file right --no-recovery
refuses 2 --require -- enclave wallet create w message --require none --second-lock --no-recovery
enclave wallet create w message --require password --second-lock --password-file right --recovery-out key
refuses 6 --password-file -- enclave wallet open w
refuses 5 'tries are left' -- enclave wallet open w --password-file wrong
enclave wallet update w message --password-file right
enclave wallet rekey w --password-file right --json | jq .secondLock | is true
enclave wallet open w --password-file right | cmp - message
enclave wallet check w --recovery-file key
cp w dropped
enclave wallet rekey dropped --no-second-lock --password-file right
sed -n 2p dropped | is '-> enclave-ecies-v1'""")
STATE = Path(os.environ["ENCLAVE_HOME"], "simulator/tpm/tpm2-00.permall").read_bytes()


def body(wallet):
    stanza = Path(wallet).read_bytes().split(b"\n-")[1]
    return base64.b64decode(b"".join(stanza.split(b"\n")[1:]) + b"==")


def kdfa(seed, label, context, bits):
    return hmac.digest(
        seed, b"\0\0\0\1" + label + b"\0" + context + bits.to_bytes(4), "sha256"
    )[: bits // 8]


def break_open(key_file):
    """The key's salt, authValue and scalar. The seed is whichever 32 bytes of the state fit its private area."""
    Path("key.pem").write_bytes(key_file)
    public, private = areas("key.pem")
    name, tag, sealed = (
        b"\0\x0b" + hashlib.sha256(public[2:]).digest(),
        private[4:36],
        private[36:],
    )
    seeds = (STATE[start : start + 32] for start in range(len(STATE)))
    seed = next(
        each
        for each in seeds
        if hmac.digest(kdfa(each, b"INTEGRITY", b"", 256), sealed + name, "sha256")
        == tag
    )
    clear = (
        Cipher(
            algorithms.AES(kdfa(seed, b"STORAGE", name, 128)), modes.CFB(sealed[2:18])
        )
        .decryptor()
        .update(sealed[18:])
    )
    return fields(blocks("key.pem")[1])[8], clear[6:38], clear[-32:]


def fits(password, salt, value):
    return hmac.digest(salt, password, "sha256")[:31] == value[:31]


def derive(secret, label, salt=None):
    return HKDF(hashes.SHA256(), 32, salt, b"enclave-ecies-v2 " + label).derive(secret)


plain = body("plain")
assert fits(b"sesame", *break_open(plain[4 : 4 + int.from_bytes(plain[:4])])[:2])

locked = body("w")
parts = fields(b"\0" + locked + bytes(32))
salt, value, scalar = break_open(parts[1])
assert not fits(b"sesame", salt, value)
key = ec.derive_private_key(int.from_bytes(scalar), ec.SECP256R1())
numbers = key.public_key().public_numbers()
points = parts[3] + b"\4" + numbers.x.to_bytes(32) + numbers.y.to_bytes(32)
agreed = key.exchange(
    ec.ECDH(), ec.EllipticCurvePublicKey.from_encoded_point(ec.SECP256R1(), parts[3])
)


def opens(lock):
    try:
        return bool(
            AESGCM(derive(agreed + lock, b"wrap", points)).decrypt(
                bytes(12), parts[4], locked[: -len(parts[4]) - 3]
            )
        )
    except InvalidTag:
        return False


assert parts[2][0] == 18 and not opens(b"") and not opens(value)
stretched = hashlib.scrypt(
    b"sesame", salt=parts[2][1:], n=1 << 18, r=8, p=1, maxmem=1 << 29, dklen=32
)
assert fits(derive(stretched, b"password").hex().encode(), salt, value) and opens(
    derive(stretched, b"lock")
)
