"""Kills a command at each of its changes to a file, and at each of its TPM commands."""

import itertools
import os
import subprocess
import sys
from pathlib import Path

from scenario import shell

HOME = os.environ["ENCLAVE_HOME"]
RELAY = Path(__file__).parents[4] / "Support/tpm-relay"


def run(command, **variables):
    """Gives the exit status."""
    print(command, file=sys.stderr, flush=True)
    return subprocess.run(
        ["enclave", *command.split()],
        stdout=subprocess.DEVNULL,
        env=os.environ | variables,
        check=False,
    ).returncode


def ok(*commands):
    for command in commands:
        assert run(command) == 0, command


def indices():
    return subprocess.check_output(["tpm2_getcap", "handles-nv-index"]).splitlines()


def relay(command, step, action):
    """Runs a command, with one of tpm-relay's actions in place of the TPM's answer number `step`."""
    arguments = [
        RELAY,
        "--at",
        str(step),
        "--do",
        action,
        "--",
        "enclave",
        *command.split(),
    ]
    return subprocess.run(arguments, capture_output=True, check=False)


def kills(command, finished, at_tpm=True):
    """Yields after each kill. `command` gives the arguments, and `finished` undoes a run that was not killed."""
    shell("build_preload killer")

    def at_file_step(step):
        return run(command(), LD_PRELOAD="./killer.so", KILL_AT=str(step))

    def at_tpm_step(step):
        return relay(command(), step, "kill").returncode

    for kill in [at_file_step, at_tpm_step] if at_tpm else [at_file_step]:
        for step in itertools.count(1):
            if (status := kill(step)) == 0:
                break
            assert status == -9, status
            print("killed at", step, file=sys.stderr, flush=True)
            yield step
        assert step > 1
        finished()


def check_aftermath(outcomes, spends_tries=False):
    """The command was cut off both too early to count and late enough, and left no litter."""
    assert len(outcomes) == 2, outcomes
    shell("no_leftovers")
    assert shell("find $ENCLAVE_HOME $ENCLAVE_RUNTIME_DIR -name '*.tmp*'") == b""
    if not spends_tries:
        assert shell("tpm_property LOCKOUT_COUNTER") == b"0\n"
