"""Signing, encryption and key agreement."""

import filecmp
from pathlib import Path

from table import case
from trial import ENDLESS, file, zeros

AGREE = "agree -k k --public-key - --kdf hkdf"


@case("A message to sign or verify, or one line of it")
def message(trial):
    large = zeros(2 * trial.row.memory)
    file("signature", trial.streams("sign -k k --lines", large))
    trial.streams("verify -k k --signature signature", large)
    trial.streams("sign -k k", large)
    if trial.heavy():
        large = zeros(5 << 30)
        file("signature", trial.accepts("sign -k k --encoding base64", large))
        trial.accepts("verify -k k --lines --signature signature", large)


@case("The number of lines to sign or verify")
def lines(trial):
    count = 32_768 if trial.heavy() else 256
    text = file("lines", (b"x" * (2 * trial.row.memory // count) + b"\n") * count)
    file("signatures", trial.accepts("sign -k k --lines", text))
    trial.accepts("verify -k k --lines --signature signatures", text)


@case("A line of the signatures of `verify --lines`")
def signature_line(trial):
    signature = trial.ok(f"sign -k k --lines {file('line', b'x')}").strip()
    trial.input("verify -k k --lines --signature - line", signature.ljust)


@case("A file of a public key, signature or certificate")
def small_files(trial):
    key = trial.ok("key public k")
    signature = trial.ok(f"sign -k k --encoding hex {file('message', b'x')}")
    trial.input("encrypt --public-key - message", lambda n: key.rjust(n, b"\n"))
    trial.input("verify -k k --signature - message", signature.ljust)
    trial.refuses("enroll request -k k --endorsement-certificate -", ENDLESS)
    for piece in (b"-----BEGIN PUBLIC KEY-----\n", b"a\n", b"a ", b'{"a":', b"-"):
        trial.refuses(
            "encrypt --public-key - message", piece * (trial.limit // len(piece))
        )


@case("ECIES plaintext")
def plaintext(trial):
    trial.refuses("encrypt -k k", zeros(trial.limit + 1))
    trial.refuses("encrypt -k k", ENDLESS)
    if trial.heavy():
        trial.accepts("encrypt -k k -o sealed", zeros(trial.limit))
        trial.accepts("decrypt -k k sealed -o opened")
        assert filecmp.cmp("zeros", "opened", shallow=False)
        with open("sealed", "ab") as sealed:
            sealed.write(b"\0")
        trial.refuses("decrypt -k k sealed")


@case("An ECIES message as text")
def encoded_ciphertext(trial):
    trial.refuses("decrypt -k k", zeros(trial.limit + 1))
    if trial.heavy():
        trial.refuses("decrypt -k k", ENDLESS)
        trial.ok("encrypt -k k --encoding hex -o text", data=zeros(256 << 20))
        with open("text", "ab") as text:
            text.write(b"\n" * (trial.limit - text.tell()))
            text.flush()
            trial.accepts("decrypt -k k -o opened", Path("text"))
            text.write(b"\n")
        assert filecmp.cmp("zeros", "opened", shallow=False)
        trial.refuses("decrypt -k k text")


@case("`agree --length`")
def derived_length(trial):
    key, most = trial.ok("key public k"), 32 * trial.limit
    assert len(trial.accepts(f"{AGREE} --length {most}", key)) == most
    trial.refuses(f"{AGREE} --length {most + 1}", key)


@case("`agree --info` with HKDF")
def shared_info(trial):
    key = trial.ok("key public k")
    trial.argument(lambda n: f"{AGREE} --length 32 --info {'ab' * n}", key)


@case("A JWT's claims")
def claims(trial):
    # The most values that fit, as deep as they can lie.
    start, end = b'{"a":' + b"[" * 63, b"0" + b"]" * 63 + b"}"
    values = b"0," * ((trial.limit - len(start + end)) // 2)
    trial.input("jwt -k k", (start + values + end).ljust)
    members = b",".join(b'"%x":0' % n for n in range(trial.limit // 10))
    trial.accepts("jwt -k k", b"{%s}" % members)


@case("The nesting of JSON")
def nesting(trial):
    trial.input("jwt -k k", lambda n: b'{"a":' + b"[" * n + b"]" * n + b"}")
    trial.refuses("jwt -k k", b'{"a":' * 200_000)


@case("The subject and names of `csr`, together")
def request_names(trial):
    many = "--san DNS:a.bc " * 8000
    trial.argument(
        lambda n: f"csr -k k --subject / {many} --san {'URI:a:'.ljust(n - 64_001, 'a')}"
    )


@case("A common name")
def common_name(trial):
    trial.argument(lambda n: f"csr -k k --subject /CN={'é' * n}")
