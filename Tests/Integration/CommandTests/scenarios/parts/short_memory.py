"""However little memory there is, a command gives its result or says that memory was short."""

import json
import os
import subprocess
from pathlib import Path

from scenario import enclave, shell

MIB = 1024


def capped(kibibytes, line):
    script = f"ulimit -d {kibibytes}; exec enclave {line}"
    return subprocess.run(["bash", "-c", script], capture_output=True, check=False)


shell("keys k; mkdir out")
Path("large").write_bytes(os.urandom(12 << 20))
Path("claims").write_text(json.dumps({f"claim{n}": n for n in range(5_000)}))
enclave("encrypt", "-k", "k", "large", "-o", "sealed")
enclave("encrypt", "-k", "k", "large", "--encoding", "hex", "-o", "sealed.hex")
enclave("wallet", "create", "w", "large", "--no-recovery", "--require", "none")
least = next(n for n in range(MIB, 64 * MIB, MIB) if not capped(n, "help").returncode)

for line in (
    "decrypt -k k sealed -o out/file",
    "decrypt -k k < <(cat sealed.hex)",
    "encrypt -k k < <(cat large)",
    "jwt -k k claims",
    "request sign -k k --audience https://example.org large",
    "wallet open w",
):
    for kibibytes in range(least, 256 * MIB, 3 * MIB):
        result = capped(kibibytes, line)
        if result.returncode == 0:
            break
        assert result.returncode in (8, 11), (line, kibibytes, result)
        assert b"memory" in result.stderr, (line, kibibytes, result)
        assert not result.stdout and not os.listdir("out")
    assert result.returncode == 0 and kibibytes > least, line
    Path("out/file").unlink(missing_ok=True)

# A whole input is the library's to refuse, which says how much it wanted.
result = capped(128 * MIB, "decrypt -k k /dev/zero")
assert result.returncode == 8 and b"MiB of memory" in result.stderr, result
