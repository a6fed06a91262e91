"""A boot key can approve any policy at all, and still opens no key that needs a secret, and strips no password."""

import hmac
import os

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
)

os.environ["ENCLAVE_BOOT_SIGNATURES"] = "none"
make_authority()
shell("with_passcode")
SIGN = "sign -c key.ctx -g sha256 -o sig message -p session:s"


def create(name, *rules):
    enclave("key", "create", name, "--boot-key=authority.pem", "--json", *rules)
    path = f"{os.environ['ENCLAVE_HOME']}/keys/{name}.pem"
    load("key", *areas(path))
    return fields(blocks(path)[1])


create("bare")
anything = approval_of("policypcr -l sha256:0")
session(*anything)
tools(SIGN, "flushcontext s")

for name, rule in (
    ("code", "--require=passcode"),
    ("open", "--accessible=when-unlocked"),
):
    create(name, rule)
    session(*anything)
    refused(SIGN)

salt = create("word", "--require=password", "--password-file=new")[8]
value = hmac.digest(salt, b"wheat and rye", "sha256")
password = "+hex:" + (value[:-1] + bytes([value[-1] or 1])).hex()
session(*anything)
refused(SIGN)

start = "policyauthorize -n authority.name", "policyauthvalue"
digest("sign", *start, "policycommandcode TPM2_CC_Sign")
digest("agree", *start, "policycommandcode TPM2_CC_ECDH_ZGen")
digest("certify", "policyauthvalue", "policycommandcode TPM2_CC_Certify")
END = "policycommandcode TPM2_CC_Sign", "policyor -l sha256:sign,agree,certify"
session(*anything, "policyauthvalue", *END)
tools(SIGN + password, "flushcontext s")

# The session would keep that command, so it can take neither branch, and without a branch it is not the key's policy.
stripping = approval_of("policycommandcode TPM2_CC_ObjectChangeAuth")
session(*stripping, "policyauthvalue")
refused(f"{END[0]} -S s", "0x1C4")
session(*stripping, "policyauthvalue")
refused(f"changeauth -c key.ctx -C 0x81000001 -r stripped.priv -p session:s{password}")
