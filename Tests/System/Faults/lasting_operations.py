"""Keys that outlive a rotation, a machine or an update."""

import json

import enclave_peer
from cryptography.hazmat.primitives import serialization
from key_operations import PEER, storing
from operation import Operation
from passcode_operations import signs
from peers import PAYLOAD, demand_equal, demand_signature, is_new, public_key
from worlds import PASSCODE, RULES

WRAP = "key wrap --request request --private-key private -o wrapped"
IMPORT = "key import fresh wrapped"
APPROVE = f"boot approve --pcrs 16 {PASSCODE}"


def with_earlier_key(key):
    """Leaves a message to each of its two keys."""

    def encrypting(name):
        return lambda machine: machine.write(
            name, enclave_peer.encrypt(public_key(machine, key), PAYLOAD)
        )

    rotating = f"key rotate {key} {RULES[key][1]}"
    return encrypting("earlier"), rotating, encrypting("latest")


def count_keys(machine, key, *messages):
    """How many it has, if it signs and decrypts these."""
    using = RULES[key][1]
    for name in messages:
        demand_equal(machine.ok(f"decrypt -k {key} {name} {using}"), PAYLOAD)
    demand_signature(machine, key, machine.ok(f"sign -k {key} payload {using}"))
    words = [machine.program, "key", "public", key, "--format", "jwks"]
    return len(json.loads(machine.execute(words).stdout)["keys"])


def rotating(key):
    file = f"home/keys/{key}.pem"

    def is_done(machine):
        count = count_keys(machine, key, "earlier", "latest")
        is_changed = (machine / file).read_bytes() != machine.before[file]
        return is_new((count, is_changed), (2, False), (3, True))

    return Operation(
        f"key rotate, {key}",
        f"key rotate {key} {RULES[key][1]}",
        is_done=is_done,
        touches=(file,),
        prepare=with_earlier_key(key),
    )


def is_retired(machine):
    is_done = is_new(count_keys(machine, "plain", "latest"), 3, 1)
    demand_equal(machine.run("decrypt -k plain earlier").returncode == 0, not is_done)
    return is_done


def write_private_key(machine):
    form = serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8
    machine.write("private", PEER.private_bytes(*form, serialization.NoEncryption()))


def is_imported(machine, using):
    if not (machine / "home/keys/fresh.pem").exists():
        return False
    signature = machine.ok(f"sign -k fresh payload {using}")
    assert enclave_peer.verify(PEER.public_key(), signature, PAYLOAD), "another key"
    return True


def importing(rule):
    making, using = RULES[rule]
    request = f"key import-request {making}"

    def leads_to_import(machine, output):
        machine.write("request", output)
        for line in (WRAP, IMPORT):
            machine.ok(line)
        assert is_imported(machine, using), "no key came of it"
        for name in ("request", "wrapped", "home/keys/fresh.pem"):
            (machine / name).unlink()

    yield Operation(
        f"key import-request, {rule}",
        request,
        leads_to_import,
        prepare=(write_private_key,),
    )
    yield Operation(
        f"key import, {rule}",
        IMPORT,
        is_done=lambda machine: is_imported(machine, using),
        touches=("home/keys/fresh.pem",),
        prepare=(write_private_key, f"{request} -o request", WRAP),
    )


def update(machine):
    machine.tool(f"tpm2_pcrextend 16:sha256={'11' * 32}")


def is_first_approved(machine):
    result = machine.run("key create follower --boot-approved")
    assert result.returncode in (0, 12), f"a new key then gives {result.stderr}"
    return result.returncode == 0 and signs(machine, "follower", refusal=None)


def is_update_approved(machine):
    """Exactly one of the two boots must work."""
    works_now = signs(machine, "follower", refusal=12)
    machine.tool("tpm2_pcrreset 16")
    worked_before = signs(machine, "follower", refusal=12)
    update(machine)
    return is_new((worked_before, works_now), (True, False), (False, True))


def operations():
    for key in ("plain", "passcode", "password", "pcrs"):
        yield rotating(key)
    yield Operation(
        "key retire",
        "key retire plain --yes",
        is_done=is_retired,
        touches=("home/keys/plain.pem",),
        prepare=("key rotate plain", *with_earlier_key("plain")),
    )
    yield Operation(
        "decrypt, an earlier key",
        "decrypt -k plain earlier",
        lambda _, output: demand_equal(output, PAYLOAD),
        prepare=with_earlier_key("plain"),
    )
    for rule in ("plain", "passcode"):
        yield from importing(rule)
    yield Operation("boot approve, the first", APPROVE, is_done=is_first_approved)
    yield Operation(
        "boot approve, again",
        APPROVE,
        is_done=is_update_approved,
        prepare=(APPROVE, "key create follower --boot-approved", update),
    )
    yield storing(
        "key create, boot-approved",
        "key create fresh --boot-approved",
        prepare=(APPROVE,),
    )
