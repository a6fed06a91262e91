"""Both ends of enrollment and of signed requests."""

from operation import Operation
from peers import PAYLOAD, demand_equal, demand_jws, is_new, rows
from worlds import PASSCODE

VERIFIER, AUDIENCE = "verifier --db registry", "--audience here"
ADD_TOKEN = f"{VERIFIER} add-token --account ann tokens"
REQUEST = "enroll request -k passcode --otp-file otp"
CHALLENGE = f"{VERIFIER} challenge --roots roots request"
RESPOND = f"enroll respond -k passcode {AUDIENCE} challenge {PASSCODE}"
ACCEPT = f"{VERIFIER} accept {AUDIENCE} response"
SIGN = f"request sign -k passcode {AUDIENCE} payload {PASSCODE}"
STEPS = (
    ADD_TOKEN,
    f"{REQUEST} -o request",
    f"{CHALLENGE} -o challenge",
    f"{RESPOND} -o response",
    ACCEPT,
    f"{SIGN} -o signed",
)


def leads_to_enrollment(name, rest):
    def check(machine, output):
        (machine / name).write_bytes(output)
        for step in rest:
            machine.ok(step)
        # The next run must find the registry as this one did.
        (machine / "registry").write_bytes(machine.before["registry"])
        for file in ("request", "challenge", "response"):
            if file not in machine.before:
                (machine / file).unlink()

    return check


def recording(name, command, kinds, prepare):
    """An operation that writes one record of each of `kinds`, or none."""

    def is_done(machine):
        # This rolls back what a kill left.
        listed = machine.run(f"{VERIFIER} list")
        before = rows(machine.before.get("registry"), "records")
        if listed.returncode == 3 and not before:
            return False
        assert listed.returncode == 0, f"the registry then gives {listed.stderr}"
        after = rows((machine / "registry").read_bytes(), "records")
        assert {row[0] for row in before} <= {row[0] for row in after}, (
            "a record is lost"
        )
        written = sorted(row[0].split("/")[0] for row in after - before)
        return is_new(written, [], kinds.split())

    return Operation(
        f"verifier {name}",
        command,
        is_done=is_done,
        touches=("registry*",),
        prepare=prepare,
    )


def operations():
    yield Operation(
        "enroll request",
        REQUEST,
        leads_to_enrollment("request", STEPS[2:5]),
        touches=("home/attestation/*",),
        prepare=STEPS[:1],
    )
    yield Operation(
        "enroll respond",
        RESPOND,
        leads_to_enrollment("response", STEPS[4:5]),
        prepare=STEPS[:3],
    )
    yield Operation(
        "request sign",
        f"request sign -k plain {AUDIENCE} payload",
        lambda machine, text: demand_equal(demand_jws(machine, "plain", text), PAYLOAD),
    )
    yield recording("add-token", ADD_TOKEN, "token", ())
    yield recording("challenge", CHALLENGE, "challenge token", STEPS[:2])
    yield recording("accept", ACCEPT, "account challenge enrollment", STEPS[:4])
    yield recording("check", f"{VERIFIER} check {AUDIENCE} signed", "seen", STEPS)
    yield recording("check-otp", f"{VERIFIER} check-otp otp", "token", STEPS[:1])
    yield recording("revoke", f"{VERIFIER} revoke vvcccccccccb", "token", STEPS[:1])
