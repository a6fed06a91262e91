"""Runs the command's operations under faults. See docs/faults.md."""

import argparse
import os
import re
import subprocess
import sys
import tempfile
from collections import Counter
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path
from random import Random

import client_operations
import enrollment_operations
import key_operations
import passcode_operations
import secret_operations
import vault_operations
import wallet_operations
import worlds
from faults import bus_faults, disk_faults
from judge import Judge
from machine import Machine

SAMPLED_OPERATIONS, SAMPLED_FAULTS = 12, 5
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
    )
    for operation in module.operations()
}


def parse_arguments():
    parser = argparse.ArgumentParser("Scripts/test-faults", description=__doc__)
    add = parser.add_argument
    add("words", nargs="*", help="run the operations with one of these in their name")
    add(
        "--exhaustive",
        action="store_true",
        default=os.environ.get("ENCLAVE_EXHAUSTIVE") == "1",
        help="every fault at every step, in place of a sample",
    )
    add("--every-byte", action="store_true", help="change each byte of each reply")
    add("--fault", default="", help="only faults that match this expression")
    add("--seed", default="1", help="chooses the sample, and the bits that change")
    add("--jobs", type=int, default=2 * len(os.sched_getaffinity(0)))
    return parser.parse_args()


def sample(faults, name, random):
    if name in GUARDED:
        return [fault for fault in faults if re.search(GUARDED[name], str(fault))]
    return random.sample(faults, min(SAMPLED_FAULTS, len(faults)))


def torment(arguments, program, scratch, snapshots, name):
    """Returns a count of how the operation ended under its faults."""
    operation, random = OPERATIONS[name], Random(arguments.seed + name)
    outcomes, lines = Counter(), []

    def attempt(label, action):
        try:
            return action()
        except (
            AssertionError,
            OSError,
            ValueError,
            subprocess.SubprocessError,
        ) as error:
            lines.append(f"FAILED {name}: {label}: {error}")
            return None

    with Machine(program, scratch) as machine:
        machine.restore(snapshots[operation.world])
        if judge := attempt("with no fault", partial(Judge, operation, machine)):
            faults = [
                *bus_faults(judge.exchanges, random, arguments.every_byte),
                *disk_faults(judge.calls),
            ]
            faults = [
                fault
                for fault in faults
                if fault.kind not in operation.skips
                and re.search(arguments.fault, str(fault))
            ]
            if not arguments.exhaustive:
                faults = sample(faults, name, random)
            for fault in faults:
                outcomes[attempt(fault, partial(judge.try_out, fault)) or "FAILED"] += 1
            if not arguments.fault and not outcomes.keys() - {"not reached"}:
                lines.append(f"FAILED {name}: No fault struck.")
                outcomes["FAILED"] += 1
            steps = f"{len(judge.exchanges)} commands, {len(judge.calls)} file calls"
            lines.append(f"{name} ({steps}): {summary(outcomes)}")
        else:
            outcomes["FAILED"] += 1
    print("\n".join(lines), flush=True)
    return outcomes


def summary(outcomes):
    return "; ".join(f"{count} {name}" for name, count in outcomes.most_common())


def main():
    arguments, program = parse_arguments(), Path(os.environ["ENCLAVE_PROGRAM"])
    words = arguments.words or [""]
    names = [name for name in OPERATIONS if any(word in name for word in words)]
    if "age plugin" in names and not program.with_name("age-plugin-enclave").exists():
        sys.exit(f"age-plugin-enclave is not beside {program}.")
    if not names:
        sys.exit("No operation has such a name.")
    if not arguments.exhaustive:
        chosen = Random(arguments.seed).sample(
            names, min(SAMPLED_OPERATIONS, len(names))
        )
        names = [name for name in names if name in chosen or name in GUARDED]
    os.umask(0o077)
    # Syncs cost nothing in memory. The library goes elsewhere, as that may be noexec.
    with (
        tempfile.TemporaryDirectory(dir="/dev/shm", prefix="faults-") as scratch,
        tempfile.TemporaryDirectory() as built,
    ):
        source, library = Path(__file__).with_name("disk.c"), f"{built}/disk.so"
        subprocess.run(["clang", "-shared", "-fPIC", source, "-o", library], check=True)
        os.symlink(library, f"{scratch}/disk.so")
        with Machine(program, scratch) as machine:
            snapshots = worlds.build(machine)
        with ProcessPoolExecutor(arguments.jobs) as pool:
            job = partial(torment, arguments, program, scratch, snapshots)
            total = sum(pool.map(job, names), Counter())
    print(f"{total.total()} faults in {len(names)} operations: {summary(total)}")
    return 1 if total["FAILED"] or not total else 0


if __name__ == "__main__":
    sys.exit(main())
