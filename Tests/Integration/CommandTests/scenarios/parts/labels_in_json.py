"""The reports label the key `imported` as weaker than the key `made`."""

import json
from pathlib import Path

from scenario import enclave

imported, made = json.loads(enclave("key", "list", "--json"))
assert made == json.loads(enclave("key", "show", "made", "--json"))
again = json.loads(enclave("key", "create", "made", "--if-missing", "--json"))
assert again == made | {"created": False}
assert (made["software"], made["generatedInTPM"], made["nonExportable"]) == (
    True,
    True,
    True,
)
assert (made["usage"], made["require"]) == (["sign", "agree"], [])
assert made["publicKey"].strip() == Path("made.pub").read_text().strip()
assert imported["generatedInTPM"] is False
status = json.loads(enclave("status", "--json"))
assert (status["software"], status["storageParent"]) == (True, "0x81000001")
