"""Has a TPM compute, in trial sessions, every policy that a key or index can have.

Usage: trial_digests.py TCTI

The output is frozen-policies.txt. The fixed values are those of FrozenPolicyTests.
"""

from __future__ import annotations

import sys
from collections.abc import Callable
from functools import partial
from hashlib import sha256
from itertools import product

import tpm2_pytss as tss
from direct_tpm import Steps, number

P, F, U = map(bytes.fromhex, ["01800001", "01900002", "01bfffff"])
WRITER, SERVICE = bytes([0x11] * 32), bytes([0x22] * 32)
UID, ENROLLED = (1000).to_bytes(4, "big"), bytes([0x33] * 32)
PCR_DIGEST = sha256(bytes([7] * 32 + [11] * 32 + [23] * 32)).digest()
AUTH = b"any secret"

Policy = list[Callable[[], object]]
tpm = Steps(sys.argv[1])


def run(policy: Policy, start: Callable[[], None] = tpm.trial) -> bytes:
    start()
    for step in policy:
        step()
    return tpm.end()


def either(*branches: Policy) -> Policy:
    return [partial(tpm.any, *map(run, branches))]


def prove(index: bytes) -> Policy:
    return [partial(tpm.secret, index, AUTH), partial(tpm.nv, index, AUTH)]


def command(code: int) -> Policy:
    return [partial(tpm.command, code.to_bytes(4, "big"))]


def approval(factor: bytes, enrolled: bytes = b"") -> Policy:
    reference = sha256(factor + UID + enrolled).digest()
    return prove(F) + [partial(tpm.signed, SERVICE, reference)]


def make_index(
    label: str, handle: bytes, attributes: int, branches: list[Policy], writing: Policy
) -> None:
    choice = either(*branches)
    content = run(writing) if handle == P else b"\0"
    area = tss.TPMS_NV_PUBLIC(
        nvIndex=number(handle),
        nameAlg=tss.TPM2_ALG.SHA256,
        attributes=attributes,
        authPolicy=run(choice),
        dataSize=len(content),
    )
    tpm.define(tss.TPM2B_NV_PUBLIC(nvPublic=area).marshal(), AUTH)
    run(writing + choice + [partial(tpm.write, handle, content)], start=tpm.policy)
    print(label, "policy", bytes(area.authPolicy).hex())
    print(label, "name", tpm.name(handle).hex())


AUTH_VALUE: Policy = [partial(tpm.password, AUTH)]
WRITE, CHANGE = command(tss.TPM2_CC.NV_Write), command(tss.TPM2_CC.NV_ChangeAuth)

once = [partial(tpm.signed, WRITER, b""), *WRITE, tpm.unwritten, *AUTH_VALUE]
print("W", run(once).hex())
make_index("P", P, 0x00041008, [once, AUTH_VALUE + CHANGE], once)
replace, write = prove(P) + CHANGE, prove(P) + AUTH_VALUE + WRITE
make_index("F", F, 0x0A040008, [replace, write], write)
make_index("U", U, 0x0A040008, [replace, write, AUTH_VALUE + CHANGE], write)

biometry = approval(b"biometry")
current_set = approval(b"biometry-current-set", ENROLLED)
users = {
    "none": [],
    "passcode": prove(P),
    "presence": either(prove(P), approval(b"presence")),
    "biometry": biometry,
    "currentSet": current_set,
    "passcodeAndBiometry": prove(P) + biometry,
    "passcodeAndCurrentSet": prove(P) + current_set,
    "passcodeOrBiometry": either(prove(P), biometry),
    "passcodeOrCurrentSet": either(prove(P), current_set),
    "presenceWithNoService": prove(P),
}
classes = {
    "always": [],
    "afterFirstUnlock": prove(F),
    "whenUnlocked": prove(U),
    "whenPasscodeSet": prove(U),
}
pcrs = {"": [], "+pcrs": [partial(tpm.pcrs, PCR_DIGEST, bytes([7, 11, 23]))]}
certify = AUTH_VALUE + command(tss.TPM2_CC.Certify)

for user, state, boot in product(users, classes, pcrs):
    label, steps = f"{user}+{state}{boot}", users[user] + classes[state] + pcrs[boot]
    print(label, run(steps).hex() if steps else "none")
    print(f"{label}+password", run(either(steps + AUTH_VALUE, certify)).hex())
