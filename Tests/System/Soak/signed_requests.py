"""Signed requests of one enrolled key, against the registry that all share."""

import json

from runner import REFUSED
from tpm import ROOTS

AUDIENCE = "--audience https://soak.example"
VERIFIER = "verifier --db registry.sqlite"


def enrol(runner, key):
    message = b""
    for line in (
        f"enroll request -k {key}",
        f"{VERIFIER} challenge --roots {ROOTS} --account soak",
        f"enroll respond -k {key} {AUDIENCE}",
        f"{VERIFIER} accept {AUDIENCE}",
    ):
        message = runner.insist("enrollment", line, message).stdout


def send(runner, key):
    payload = runner.contents()
    signed = runner.attempt(
        "request sign", f"request sign -k {key} {AUDIENCE}", payload
    )
    if not signed:
        return

    def check(run, expect, kind="verifier check"):
        line = f"{VERIFIER} check {AUDIENCE}"
        result = run(kind, line + " --json" * (0 not in expect), signed.stdout, expect)
        if result and result.returncode == 0:
            assert result.stdout == payload, "Another payload came out."
        return result

    if not (accepted := check(runner.attempt, [0])):
        runner.note_cut_change(check(runner.insist, [0, REFUSED]).returncode == REFUSED)
    if not accepted or runner.random.random() < 0.3:
        replay = check(runner.insist, [REFUSED], "verifier check: replay")
        assert json.loads(replay.stderr)["error"]["reason"] == "replayed"
