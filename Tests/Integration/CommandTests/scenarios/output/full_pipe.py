"""A signer that waits for its reader does not hold the TPM."""

import fcntl
import os
import select
import subprocess
from pathlib import Path

from scenario import enclave, shell

shell("keys k")
reader, writer = os.pipe()
fcntl.fcntl(writer, fcntl.F_SETPIPE_SZ, 4096)
Path("log").write_text("line\n" * 100)
signer = subprocess.Popen(
    ["enclave", "sign", "-k", "k", "--lines", "log"], stdout=writer
)
os.close(writer)
select.select([reader], [], [])
for _ in range(5):
    enclave("sign", "-k", "k", "--timeout", "100s")
assert signer.poll() is None, "100 signatures cannot fit in the pipe"
enclave(
    "verify",
    "-k",
    "k",
    "--lines",
    "--signature",
    "-",
    "log",
    input=os.fdopen(reader, "rb").read(),
)
assert signer.wait() == 0
