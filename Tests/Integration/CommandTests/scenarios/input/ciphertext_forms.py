"""Every ordinary way to write a ciphertext reads as the clean one does."""

import base64

from input_forms import forms
from scenario import enclave, shell

shell("keys k")
plain = b"\xef\xbb\xbf\r\n6869 \0\xff\r\n\n"
for form in forms(enclave("encrypt", "-k", "k", input=plain)):
    assert enclave("decrypt", "-k", "k", input=form) == plain, form
for name, decode in {"hex": base64.b16decode, "base64": base64.b64decode}.items():
    plain *= 200
    line = enclave("encrypt", "-k", "k", "--encoding", name, input=plain).removesuffix(
        b"\n"
    )
    assert (
        enclave(
            "decrypt", "-k", "k", input=decode(line.upper() if name == "hex" else line)
        )
        == plain
    )
