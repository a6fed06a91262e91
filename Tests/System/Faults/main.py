"""Runs the command's operations under faults. See Tests/README.md."""

import os
import re
import subprocess
import sys
import tempfile
from collections import Counter
from functools import partial
from pathlib import Path
from random import Random

import agent_operations
import client_operations
import enrollment_operations
import key_operations
import lasting_operations
import migration_operations
import passcode_operations
import presence_operations
import secret_operations
import token_operations
import vault_operations
import wallet_operations
import worlds
from faults import bus_faults, disk_faults
from faulty_machine import FaultyMachine
from harness import EXHAUSTIVE, cases
from harness.cases import Outcome, Verdict
from judge import Judge

SAMPLED_OPERATIONS, SAMPLED_FAULTS = 12, 5
FAILURES = (AssertionError, OSError, ValueError, subprocess.SubprocessError)
# Faults that a guard of their own stands against, and so belong in every sample.
GUARDED = {
    "passcode set, a second": "^change",
    "key create, pcrs": "^change.*0x(17e|157)",
    "sign, unlocked": "^change.*0x176",
    "sign, wrong passcode": "^retry five times",
    "lock": "^change.*0x176",
    "lockout reset": "^change.*0x176",
    "secret get": "^EIO.*read .*sqlite",
    "vault get, remembered": "^EIO.*open .*record",
}
# One operation of each part that a seed could otherwise pass over.
ALWAYS_SAMPLED = (
    "agent: secret set",
    "secret service: store, again",
    "presence: sign, finger",
    "kernel keyring: unlock",
    "migration: keychain",
    "migration: registry",
    "key rotate, plain",
    "key import, plain",
)
OPERATIONS = {
    operation.name: operation
    for module in (
        passcode_operations,
        key_operations,
        wallet_operations,
        secret_operations,
        vault_operations,
        enrollment_operations,
        client_operations,
        agent_operations,
        presence_operations,
        token_operations,
        migration_operations,
        lasting_operations,
    )
    for operation in module.operations()
}


def parse_arguments():
    parser = cases.parser("Scripts/test faults", __doc__)
    add = parser.add_argument
    add(
        "--exhaustive",
        action="store_true",
        default=EXHAUSTIVE,
        help="every fault at every step, in place of a sample",
    )
    add("--every-byte", action="store_true", help="change each byte of each reply")
    add("--fault", default="", help="only faults that match this expression")
    add("--seed", default="1", help="chooses the sample, and the bits that change")
    add("--jobs", type=int, default=2 * len(os.sched_getaffinity(0)))
    return parser.parse_intermixed_args()


def sample(faults, name, random):
    if name in GUARDED:
        return [fault for fault in faults if re.search(GUARDED[name], str(fault))]
    return random.sample(faults, min(SAMPLED_FAULTS, len(faults)))


def choose_faults(arguments, judge):
    operation = judge.operation
    random = Random(arguments.seed + operation.name)
    every = [
        *bus_faults(judge.exchanges, random, arguments.every_byte),
        *disk_faults(judge.calls),
    ]
    faults = [
        fault
        for fault in every
        if fault.kind not in operation.skips and re.search(arguments.fault, str(fault))
    ]
    return faults if arguments.exhaustive else sample(faults, operation.name, random)


def try_faults(arguments, scratch, snapshots, operation):
    """Goes on after a fault that fails, and counts how the operation ended under each."""
    endings, failures = Counter(), []
    with FaultyMachine(scratch) as machine:
        machine.restore(snapshots[operation.world])
        judge = Judge(operation, machine)
        for fault in choose_faults(arguments, judge):
            try:
                endings[judge.try_out(fault)] += 1
            except FAILURES as error:
                endings["failed"] += 1
                failures.append(f"  {fault}: {error}")
    if not arguments.fault and not endings.keys() - {"not reached"}:
        failures.append("  No fault struck.")
    steps = f"{len(judge.exchanges)} commands, {len(judge.calls)} file calls"
    note = "\n".join([f"{summary(endings)} ({steps})", *failures])
    return Outcome(Verdict.FAILED if failures else Verdict.PASSED, note, endings)


def summary(endings):
    return "; ".join(f"{count} {name}" for name, count in endings.most_common())


def main():
    arguments, report = parse_arguments(), cases.Report()
    names = cases.choose(OPERATIONS, arguments)
    if not arguments.exhaustive:
        count = min(SAMPLED_OPERATIONS, len(names))
        chosen = Random(arguments.seed).sample(names, count)
        names = [name for name in names if name in {*chosen, *GUARDED, *ALWAYS_SAMPLED}]
    os.umask(0o077)
    # Syncs cost nothing in memory. The library goes elsewhere, as that may be noexec.
    with (
        tempfile.TemporaryDirectory(dir="/dev/shm", prefix="faults-") as scratch,
        tempfile.TemporaryDirectory() as built,
    ):
        source, library = Path(__file__).with_name("disk.c"), f"{built}/disk.so"
        subprocess.run(["clang", "-shared", "-fPIC", source, "-o", library], check=True)
        os.symlink(library, f"{scratch}/disk.so")
        with FaultyMachine(scratch) as machine:
            snapshots = worlds.build(machine)
        case = partial(try_faults, arguments, scratch, snapshots)
        report.run({n: partial(case, OPERATIONS[n]) for n in names}, arguments.jobs)
    if not report.counts and not report.has_failed:
        sys.exit("No fault of these operations matches --fault.")
    report.say(f"{report.counts.total()} faults: {summary(report.counts)}")
    return report.finish()


if __name__ == "__main__":
    sys.exit(main())
