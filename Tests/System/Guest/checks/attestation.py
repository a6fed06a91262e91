"""Enrollment, with the endorsement certificate read from the TPM through the kernel."""

import json

from accounts import MESSAGE, alice, root
from guest import guest
from harness.machine import expect

AUDIENCE = "--audience https://bank.example/"
verifier = root.using("enclave", "verifier", "--db=registry")


def test_a_key_enrols_and_its_request_is_accepted_once():
    root.write("roots", (guest.chip.maker.root + guest.chip.maker.issuer).decode())
    key = alice.key("guarded", "--require passcode")
    signing = f"-k {key} {AUDIENCE} --passcode-file passcode"

    request = alice.ok(f"enroll request -k {key}")
    challenge = verifier.ok("challenge --roots roots --account alice", data=request)
    response = alice.ok(f"enroll respond {signing}", data=challenge)
    accepted = verifier.ok(
        f"accept {AUDIENCE} --require passcode --json", data=response
    )
    assert json.loads(accepted)["publicKey"] == alice.public_keys[key]

    signed = alice.ok(f"request sign {signing} message")
    assert verifier.ok(f"check {AUDIENCE}", data=signed) == MESSAGE
    expect(verifier.run(f"check {AUDIENCE} --json", data=signed), 1, "replayed")


def test_another_makers_root_is_refused():
    root.tool(
        "openssl req -x509 -newkey ec -pkeyopt group:P-256 -noenc -keyout /dev/null",
        *("-subj", "/CN=Another maker", "-out", "strangers"),
    )
    request = alice.ok("enroll request -k", alice.key("plain"))
    line = "challenge --roots strangers --account alice --json"
    expect(verifier.run(line, data=request), 1, "unknown-root")
