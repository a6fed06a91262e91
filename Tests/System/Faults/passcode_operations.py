"""The passcode, the lock, the lockout and the reports on them."""

import json

from operation import Operation
from peers import demand_equal, demand_signature
from worlds import PASSCODE, reboot

RESET = "lockout reset --lockout-password-file lockout"


def signs(machine, key, using="", refusal=6):
    result = machine.run(f"sign -k {key} payload {using}")
    if result.returncode == refusal:
        return False
    assert result.returncode == 0, f"the key {key} then gives {result.stderr}"
    demand_signature(machine, key, result.stdout)
    return True


def is_set(machine):
    if not json.loads(machine.ok("status"))["passcode"]:
        return False
    machine.ok("key create guarded --accessible when-unlocked")
    return signs(machine, "guarded", PASSCODE, refusal=None)


def is_changed(machine):
    is_new = signs(machine, "passcode", "--passcode-file next", refusal=5)
    using = "--passcode-file next" if is_new else PASSCODE
    for key in ("unlocked", "first-unlock") if is_new else ("passcode", "unlocked"):
        signs(machine, key, using, refusal=None)
    return is_new


def is_removed(machine):
    if signs(machine, "passcode", PASSCODE, refusal=12):
        return False
    return not json.loads(machine.ok("status"))["passcode"]


def is_unlocked(machine):
    return signs(machine, "unlocked") and signs(machine, "first-unlock")


def lock(machine):
    result = machine.run("lock")
    # One that failed has dropped its token unrevoked, so the next asks for an unlock first.
    if machine.has_failed and b"may still be open" in result.stderr:
        machine.ok(f"unlock {PASSCODE}")
        return machine.run("lock")
    return result


def check_revoked(machine, output):
    assert not signs(machine, "unlocked"), "the home is still open"
    with machine.holding_earlier_tokens():
        assert not signs(machine, "unlocked"), "a copy of the token still works"


def is_set_up(machine):
    if machine.tpm.has_lockout_password():
        machine.ok(RESET)
        return True
    # As the error's hint says: the file is of no use if the password was not set.
    (machine / "lockout").unlink(missing_ok=True)
    return False


def guess_wrong(machine):
    assert not signs(machine, "passcode", "--passcode-file wrong", refusal=5)


def check_reset(machine, _):
    demand_equal(machine.tpm.tries_spent(), 0)


def keeping(*names):
    """For an operation that reads every key, where more would only repeat the steps."""

    def delete_others(machine):
        for file in (machine / "home/keys").iterdir():
            if file.stem not in names:
                file.unlink()

    return (delete_others,)


def report_status(machine):
    """A problem with the passcode comes inside the report, and is judged as an error."""
    result = machine.run("status")
    if problem := json.loads(result.stdout or "{}").get("passcodeProblem"):
        result.returncode, result.stdout = problem["status"], b""
        result.stderr = json.dumps({"error": problem}).encode()
    return result


def check_unhealthy(_, output):
    assert not output or not json.loads(output)["healthy"], "it reports health"


def operations():
    record = ("home/passcode.pem",)
    setting = f"passcode set {PASSCODE}"
    yield Operation(
        "passcode set", setting, is_done=is_set, touches=record, world="blank"
    )
    yield Operation(
        "passcode set, a second", setting, status=4, prepare=keeping("passcode")
    )
    yield Operation(
        "passcode change",
        f"passcode change {PASSCODE} --new-passcode-file next",
        is_done=is_changed,
    )
    yield Operation(
        "passcode remove",
        "passcode remove --yes",
        is_done=is_removed,
        prepare=keeping("passcode"),
        touches=record,
    )
    for name, scene in (("unlock", "lock"), ("unlock, after a reboot", reboot)):
        yield Operation(
            name, f"unlock {PASSCODE}", is_done=is_unlocked, prepare=(scene,)
        )
    yield Operation("lock", lock, check_revoked, prepare=keeping("unlocked"))
    yield Operation(
        "setup",
        "setup --lockout-password-out lockout",
        is_done=is_set_up,
        touches=("lockout",),
        world="blank",
    )
    yield Operation("lockout reset", RESET, check_reset, prepare=(guess_wrong,))
    yield Operation("status", report_status, is_report=True)
    yield Operation(
        "doctor",
        "doctor",
        is_report=True,
        check_partial=check_unhealthy,
        prepare=keeping("passcode", "pcrs"),
    )
