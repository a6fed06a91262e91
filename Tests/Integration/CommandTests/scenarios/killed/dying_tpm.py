"""A TPM that dies in the middle of an operation is reported."""

from interruption import relay
from scenario import shell

shell("keys k; enclave encrypt -k k message -o box")
for step in (1, 2, 3):
    result = relay("decrypt -k k box", step, "vanish")
    assert (result.returncode, result.stdout) == (8, b"") and b"TPM" in result.stderr, (
        result
    )
