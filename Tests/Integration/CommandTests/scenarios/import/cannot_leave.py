"""A wrapped key cannot be had in clear by TPM2_Rewrap, nor taken away with its boot key's help."""

import os
from pathlib import Path

from scenario import enclave, shell
from tools import (
    approval_of,
    areas,
    blocks,
    digest,
    fields,
    load,
    make_authority,
    refused,
    session,
    tools,
    write_record,
)
from tpm2_pytss import (
    ESAPI,
    ESYS_TR,
    TPM2B_ENCRYPTED_SECRET,
    TPM2B_PRIVATE,
    TPM2B_PUBLIC,
    TSS2_Exception,
)

os.environ["ENCLAVE_BOOT_SIGNATURES"] = "none"
make_authority()
shell("""openssl genpkey -algorithm EC -pkeyopt group:P-256 -out group.key
enclave key import-request --boot-key authority.pem -o request
enclave key wrap --request request --private-key group.key -o wrapped""")
enclave("key", "import", "group", "wrapped", "--json")
request, wrapped = (fields(blocks(name)[0]) for name in ("request", "wrapped"))
public, private = areas(f"{os.environ['ENCLAVE_HOME']}/keys/group.pem")

with ESAPI(os.environ["ENCLAVE_TPM"]) as tpm:
    parent = tpm.load(
        tpm.tr_from_tpmpublic(0x81000001),
        TPM2B_PRIVATE.unmarshal(request[11])[0],
        TPM2B_PUBLIC.unmarshal(request[10])[0],
    )
    duplicate, seed = (
        TPM2B_PRIVATE.unmarshal(wrapped[3])[0],
        TPM2B_ENCRYPTED_SECRET.unmarshal(wrapped[4])[0],
    )
    try:
        tpm.rewrap(
            parent,
            ESYS_TR.NULL,
            duplicate,
            TPM2B_PUBLIC.unmarshal(public)[0].get_name(),
            seed,
        )
    except TSS2_Exception as refusal:
        assert refusal.rc == 0x12F, f"Not AUTH_UNAVAILABLE: {refusal}"
    else:
        raise AssertionError("The TPM gave the key out.")
    tpm.flush_context(parent)

load("parent", request[10], request[11])
digest("import", "policycommandcode TPM2_CC_Import")
digest("load", "policycommandcode TPM2_CC_Load")
session("policycommandcode TPM2_CC_Rewrap")
refused("policyor -l sha256:import,load -S s", "0x1C4")
session("policycommandcode TPM2_CC_Load", "policyor -l sha256:import,load")
load("key", public, private, "-C parent.ctx -P session:s")
tools("flushcontext s")

taking = approval_of("policycommandcode TPM2_CC_Duplicate")
session(*taking)
refused("duplicate -C null -c key.ctx -G null -r out -s seed -p session:s")
session(*taking)
refused("policycommandcode TPM2_CC_Sign -S s", "0x1C4")

# The usual parent would let Rewrap through.
write_record("usual", "ENCLAVE IMPORT REQUEST", request | {10: request[2]})
shell(
    "refuses 10 'could give the key away' -- enclave key wrap --request usual --private-key group.key"
)
weaker = {tag: value for tag, value in request.items() if tag not in (4, 9)}
write_record("weaker", "ENCLAVE IMPORT REQUEST", weaker)
write_record(
    "changed", "ENCLAVE WRAPPED KEY", wrapped | {1: Path("weaker").read_bytes()}
)
shell("refuses 10 'cannot unwrap' -- enclave key import other changed")
