"""We write the low S, and accept the high one."""

import base64
import subprocess
from pathlib import Path

from cryptography.hazmat.primitives.asymmetric import utils
from scenario import enclave, shell

shell("keys k")
order = 0xFFFFFFFF00000000FFFFFFFFFFFFFFFFBCE6FAADA7179E84F3B9CAC2FC632551
for line in enclave("sign", "-k", "k", "--lines", input=b"hello\n" * 40).split():
    r, s = utils.decode_dss_signature(base64.b64decode(line))
    assert s <= order // 2
Path("high").write_bytes(utils.encode_dss_signature(r, order - s))
subprocess.run(
    ["openssl", "dgst", "-sha256", "-verify", "k.pub", "-signature", "high"],
    input=b"hello",
    check=True,
)
enclave("verify", "-k", "k", "--signature", "high", input=b"hello")
