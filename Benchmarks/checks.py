"""Checks on what a timed command wrote."""

from collections.abc import Callable
from pathlib import Path

from bench_machine import KEY, BenchMachine
from harness import require

Check = Callable[[bytes], None]


def equals(expected: bytes) -> Check:
    return lambda output: require(output == expected, "The output is wrong.")


def signs(bench: BenchMachine, digest: bytes, key: str = KEY) -> Check:
    """OpenSSL accepts the output as a DER signature of that SHA-256 digest."""

    def check(output: bytes) -> None:
        bench.tool(
            *("openssl", "pkeyutl", "-verify", "-pubin", "-inkey", f"{key}.pem"),
            *("-sigfile", bench.write("signature", output)),
            data=digest,
        )

    return check


def signs_lines(bench: BenchMachine, lines: Path, key: str = KEY) -> Check:
    """The output has a good signature, as text, for each line and no more."""

    def check(output: bytes) -> None:
        signatures = bench.write("signatures", output)
        bench.ok("verify", "-k", key, "--lines", "--signature", signatures, lines)

    return check
