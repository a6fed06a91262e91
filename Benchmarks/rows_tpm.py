"""Signing and decrypting, against other TPM tools."""

import base64
import hashlib
import json
import shutil
from collections.abc import Iterator
from pathlib import Path

from bench_machine import KEY, PAYLOAD, BenchMachine
from checks import equals, signs, signs_lines
from harness import REPOSITORY
from report import Pair, Result, Target
from timing import Job, alternate

DIGEST = hashlib.sha256(PAYLOAD).digest()


def der_items(der: bytes) -> Iterator[bytes]:
    """The contents of each value in a run of DER."""
    while der:
        length, start = der[1], 2
        if length & 0x80:
            start += length & 0x7F
            length = int.from_bytes(der[2:start], "big")
        yield der[start : start + length]
        der = der[start + length :]


def share_key(bench: BenchMachine) -> tuple[Path, str, Path, Path]:
    """Our key as the peers take it: its file, its parent, and its two halves."""
    key = json.loads(bench.ok("key", "show", KEY, "--json"))
    file = Path(key["file"])
    text = file.read_text().split("TSS2 PRIVATE KEY-----")[1].split("-----")[0]
    *_, public, private = der_items(next(der_items(base64.b64decode(text))))
    return file, key["parent"], bench.write("pub", public), bench.write("priv", private)


def cold_sign(bench: BenchMachine) -> Iterator[Result]:
    file, parent, public, private = share_key(bench)
    context = bench.folder / "key.ctx"
    bench.tool("tpm2_load", "-C", parent, "-u", public, "-r", private, "-c", context)
    bench.tpm.flush()
    check = signs(bench, DIGEST)
    provider = [
        *("openssl", "pkeyutl", "-provider", "tpm2", "-provider", "default"),
        *("-propquery", "?provider=tpm2", "-sign", "-inkey", str(file)),
        *("-rawin", "-digest", "sha256", "-in", str(bench.payload)),
    ]
    tools = [
        *("tpm2_sign", "-c", str(context), "-g", "sha256", "-f", "plain"),
        *("-o", "/dev/stdout", str(bench.payload)),
    ]
    ours, *peers = alternate(
        bench,
        bench.sizes.short_rounds,
        Job("", [bench.program, "sign", "-k", KEY, bench.payload], check),
        Job("tpm2-openssl", provider, check),
        Job("`tpm2_sign`, saved context", tools, check),
    )
    yield Pair("Cold `sign`", ours, peers[0], Target(0.6, commands=3))
    yield Pair("Cold `sign`", ours, peers[1])


def cold_decrypt(bench: BenchMachine) -> Iterator[Result]:
    message = bench.write("message", bench.ok("encrypt", "-k", KEY, bench.payload))
    credential = bench.folder / "credential"
    creds = ["systemd-creds", f"--tpm2-device={bench.tpm.tcti}", "--name=bench"]
    sealing = ["--with-key=tpm2", "--tpm2-pcrs=7"]
    bench.tool(*creds, *sealing, "encrypt", bench.payload, credential)
    bench.tpm.flush()
    ours, peer = alternate(
        bench,
        bench.sizes.short_rounds,
        Job("", [bench.program, "decrypt", "-k", KEY, message], equals(PAYLOAD)),
        Job("systemd-creds", [*creds, "decrypt", credential, "-"], equals(PAYLOAD)),
    )
    yield Pair("Cold `decrypt`", ours, peer, Target(0.3, commands=4))


def sign_lines(bench: BenchMachine) -> Iterator[Result]:
    loop = bench.folder / "sign_loop"
    bench.tool(
        *(shutil.which("cc") or "clang", "-O2", "-Wall", "-o", loop),
        *(
            REPOSITORY / "Benchmarks/sign_loop.c",
            "-ltss2-esys",
            "-ltss2-mu",
            "-ltss2-tctildr",
        ),
    )
    lines = [b"Pay %d to account 42" % number for number in range(bench.sizes.lines)]
    text = bench.write("lines", b"\n".join(lines) + b"\n")
    digests = bench.write(
        "digests", b"".join(hashlib.sha256(x).digest() for x in lines)
    )
    check = signs_lines(bench, text)

    def check_raw(output: bytes) -> None:
        starts = range(0, len(output), 64)
        check(b"".join(base64.b64encode(output[n : n + 64]) + b"\n" for n in starts))

    bare = [loop, bench.tpm.tcti, *share_key(bench)[1:]]
    ours, peer = alternate(
        bench,
        bench.sizes.slow_rounds,
        Job("", [bench.program, "sign", "-k", KEY, "--lines"], check, text),
        Job("A C loop of `Esys_Sign`", [str(w) for w in bare], check_raw, digests),
    )
    yield Pair(f"`sign --lines`, {len(lines):,} lines", ours, peer, Target(1.08))
