"""A client that was written from the page works, and whatever the page does not allow is refused."""

import hashlib
from pathlib import Path

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec, utils
from own_protocol import (
    AGREE,
    CERTIFICATES,
    DONE,
    HASH,
    KEYS,
    SIGN,
    ask,
    connect,
    frame,
    outcome,
    replies,
    signing,
)
from scenario import shell

shell("""keys k; echo damaged >"$(key_file bad)"; serve a
openssl req -x509 -newkey rsa:2048 -nodes -keyout ca.key -subj /CN=ca -out ca.pem
enclave csr -k k --subject /CN=me | openssl x509 -req -CA ca.pem -CAkey ca.key -set_serial 255 -out leaf.pem
enclave key certificate k leaf.pem""")
client = connect("a")
public = serialization.load_pem_public_key(Path("k.pub").read_bytes())
(bad, key), _ = ask(client, KEYS, {})
assert (bad[1], bad[40]) == (b"bad", b"malformed-input")
assert (key[1], key[4], key[5]) == (b"k", b"\3", b"\7")
assert (
    ec.EllipticCurvePublicKey.from_encoded_point(
        ec.SECP256R1(), key[2]
    ).public_numbers()
    == public.public_numbers()
)

[item], _ = ask(client, CERTIFICATES, {1: b"k"})
leaf = x509.load_der_x509_certificate(item[12])
assert (item[13], item[14]) == (leaf.subject.public_bytes(), leaf.issuer.public_bytes())
assert item[15] == bytes([2, 2, 0, 255])

for number, name in enumerate(["sha224", "sha256", "sha384", "sha512"], 1):
    ask(client, HASH, {16: bytes([number]), 17: bytes([number]), 18: name.encode()})
for number, name in enumerate(["sha224", "sha256", "sha384", "sha512"], 1):
    digest = ask(client, HASH, {16: bytes([number]), 18: b"!", 19: b""})[1][8]
    assert digest == hashlib.new(name, name.encode() + b"!").digest()
assert outcome(client, HASH, {16: b"\1", 19: b""}) == "invalid-argument"
assert outcome(client, HASH, {16: bytes([64]), 17: b"\2"}) == "invalid-argument"

request = signing(client, "k")
raw = ask(client, SIGN, request | {6: digest})[1][8]
r, s = int.from_bytes(raw[:32], "big"), int.from_bytes(raw[32:], "big")
public.verify(utils.encode_dss_signature(r, s), b"sha512!", ec.ECDSA(hashes.SHA512()))

assert outcome(client, SIGN, request | {2: bytes(65)}) == "not-found"
for wrong in [
    {6: bytes(31)},
    {200: b""},
    {24: b""},
    {11: (301).to_bytes(4, "big")},
    {9: b"\xff"},
]:
    assert outcome(client, SIGN, request | wrong) == "malformed-input", wrong
assert (
    outcome(client, AGREE, {1: b"k", 2: key[2], 7: b"\4" + bytes([1]) * 64})
    == "malformed-input"
)
assert outcome(client, KEYS, {1: b"../k"}) == "invalid-argument"
assert outcome(client, DONE, {}) == outcome(client, 99, {}) == "malformed-input"
client.sendall(frame(KEYS, {}, version=2))
assert replies(client)[1][40] == b"newer-format"

whole = frame(SIGN, request)[4:]
for length in range(len(whole)):
    client.sendall(length.to_bytes(4, "big") + whole[:length])
    assert replies(client)[1][40] == b"malformed-input"
assert outcome(client, SIGN, request) == "ok"
client.sendall((1_310_721).to_bytes(4, "big"))
assert client.recv(1) == b""
