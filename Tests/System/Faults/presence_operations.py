"""Keys and secrets that need the presence service's approval. No passcode is given, so nothing else can open them."""

from dataclasses import replace

from key_operations import encrypting_to, signing, signing_lines, storing
from namespaces import start_presence_service
from operation import Operation
from peers import PAYLOAD, demand_equal
from worlds import OLD

RULES = {
    "finger": "--require biometry",
    "current-set": "--require biometry-current-set",
    "either": "--require passcode,biometry --any",
}


def with_service(operation, *keys):
    making = (f"key create {key} {RULES[key]}" for key in keys)
    return replace(
        operation,
        name=f"presence: {operation.name}",
        prepare=(start_presence_service, *making, *operation.prepare),
    )


def operations():
    for key, rule in RULES.items():
        yield with_service(storing(f"key create, {key}", f"key create fresh {rule}"))
        yield with_service(signing(f"sign, {key}", key), key)
    yield with_service(signing_lines("finger"), "finger")
    decrypting = Operation(
        "decrypt",
        "decrypt -k finger message",
        lambda _, output: demand_equal(output, PAYLOAD),
        prepare=(encrypting_to("finger"),),
    )
    yield with_service(decrypting, "finger")
    reading = Operation(
        "secret get",
        "secret get s/item",
        lambda _, output: demand_equal(output, OLD),
        prepare=(f"secret set --service s --account item old {RULES['finger']}",),
    )
    yield with_service(reading)
