"""w3c_vectors.py VECTORS ROOT: each pair registers and logs in, and not with any one signed field changed."""

import copy
import json
import sys
from pathlib import Path

import cbor2
from browser import passkey, same, unurl, url

vectors = json.loads(Path(sys.argv[1]).read_text())
same(len(vectors["pairs"]), 15)
# In authenticator data: the relying party, the flags, the counter, the AAGUID, the credential ID and the key.
FIELDS = (0, 32, 36, 37, 55, -1)


def flipped(data, place):
    data = bytearray(data)
    data[place] ^= 2
    return bytes(data)


def with_member(credential, name, value):
    changed = copy.deepcopy(credential)
    changed["response"][name] = url(value)
    return changed


def with_other_client_data(credential, is_signed):
    client = json.loads(unurl(credential["response"]["clientDataJSON"]))
    changes = [
        {"type": "webauthn"},
        {"challenge": "AAAA"},
        {"origin": "https://example.net"},
    ]
    for change in changes + [{"extraData": "changed"}] * is_signed:
        yield with_member(
            credential, "clientDataJSON", json.dumps(client | change).encode()
        )


def changed_registrations(credential):
    whole = cbor2.loads(unurl(credential["response"]["attestationObject"]))
    form, statement = whole["fmt"], whole["attStmt"]
    is_signed = form in ("packed", "tpm", "fido-u2f")
    yield from with_other_client_data(credential, is_signed)
    # U2F signs neither the flags, the counter nor the AAGUID.
    places = (0, 55, -1) if form == "fido-u2f" else FIELDS if is_signed else (0, 55)
    changes = [{"authData": flipped(whole["authData"], place)} for place in places]
    for name in {"sig", "certInfo", "pubArea"} & statement.keys() if is_signed else ():
        changes.append({"attStmt": statement | {name: flipped(statement[name], -5)}})
    for change in changes:
        yield with_member(credential, "attestationObject", cbor2.dumps(whole | change))


def changed_assertions(credential):
    yield from with_other_client_data(credential, True)
    for name, places in (("authenticatorData", FIELDS[:3]), ("signature", (10,))):
        for place in places:
            yield with_member(
                credential, name, flipped(unurl(credential["response"][name]), place)
            )


for pair in vectors["pairs"]:
    name, is_framed = pair["name"], "Origin" in pair["name"]
    has_maker = name.startswith(("packed", "tpm", "fido")) and "self" not in name
    for step, half, changed in (
        ("register", pair["registration"], changed_registrations),
        ("check", pair["assertion"], changed_assertions),
    ):
        credential, flags = (
            half["credential"],
            [f"--account={name}", f"--challenge={half['challenge']}"],
        )
        if is_framed:
            same(passkey(step, credential, *flags), "cross-origin")
            flags.append(f"--top-origin={vectors['topOrigin']}")
        for forged in changed(credential):
            assert isinstance(passkey(step, forged, *flags), str), (name, forged)
        if step == "register":
            rooted = passkey(
                step, credential, *flags, f"--roots={sys.argv[2]}", db="rooted"
            )
            same(
                rooted["account"] if has_maker else rooted,
                name if has_maker else "unknown-root",
            )
        same(passkey(step, credential, *flags)["account"], name)
        same(passkey(step, credential, *flags), "challenge-used")
