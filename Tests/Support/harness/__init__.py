"""What the Python suites and the benchmarks share. Tests/README.md says which part to use for what."""

import os
from pathlib import Path

REPOSITORY = Path(__file__).resolve().parents[3]
PKCS11_MODULE = "libenclave-pkcs11.so"
EXHAUSTIVE = os.environ.get("ENCLAVE_EXHAUSTIVE") == "1"


class Skipped(Exception):
    """This machine lacks something that a case needs."""


def require(condition: object, otherwise: str) -> None:
    """An assertion that PYTHONOPTIMIZE cannot remove."""
    if not condition:
        raise AssertionError(otherwise)
