"""Runs `enclave` for one process of the soak, kills it now and then, and counts."""

import json
import os
import random
import signal
import time
from collections import Counter, deque
from pathlib import Path
from subprocess import CompletedProcess

from harness.machine import Machine
from sandbox import ENCLAVE, SCRATCH
from tpm import TPM, epoch

SHARED_HOME = SCRATCH / "home"
SHARED_PASSCODE = SCRATCH / "passcode"
AGENT_SOCKET = SCRATCH / "agent"
PRESENCE_SOCKET = Path("/run/presence.sock")
SECONDS_UNTIL_HUNG = 300
REFUSED, NOT_FOUND, EXISTS, WRONG_SECRET, LOCKED, UNAVAILABLE = 1, 3, 4, 5, 6, 8
POLICY_NOT_MET = 12

MACHINE = Machine(SCRATCH, TPM.tcti, ENCLAVE)
MACHINE.variables["ENCLAVE_PRESENCE_SOCKET"] = str(PRESENCE_SOCKET)
MACHINE.flags = ["--timeout=2m"]


class Result(CompletedProcess):
    @property
    def json(self):
        return json.loads(self.stdout)


class Runner:
    def __init__(self, name, seed, killed_share=0.1):
        self.name, self.killed_share = name, killed_share
        self.random = random.Random(f"{seed} {name}")
        # Apart, so that the seed fixes the choice of operations whatever is cut off.
        self.fate = random.Random(f"{seed} {name} kills")
        self.folder = SCRATCH / name
        self.folder.mkdir()
        self.operations, self.events = Counter(), Counter()
        self.recent = deque(maxlen=8)
        self.seconds_of = {}
        self.streams = [os.memfd_create("stream") for _ in range(3)]

    def contents(self):
        length = self.random.choices([40, 2000, 140_000], [80, 19, 1])[0]
        return self.random.randbytes(self.random.randint(1, length))

    def file(self, name, text):
        (self.folder / name).write_text(text)
        return self.folder / name

    def begin(self, kind):
        """Counts an operation, and gives a function that tells whether an outage has met it."""
        while (start := epoch.value) % 2:
            time.sleep(0.005)
        signal.alarm(SECONDS_UNTIL_HUNG)
        self.operations[kind] += 1
        return lambda: epoch.value != start

    def attempt(self, kind, line, data=b"", expect=(0,), may_kill=True, **variables):
        """The result, or None if the command was cut off, so that it may or may not have done its work."""
        met_outage = self.begin(kind)
        for stream in self.streams:
            os.ftruncate(stream, 0)
            os.lseek(stream, 0, os.SEEK_SET)
        os.pwrite(self.streams[0], data, 0)
        streams = dict(zip(("stdin", "stdout", "stderr"), self.streams))
        process = MACHINE.start(MACHINE.words(line), variables, **streams)
        is_doomed = may_kill and self.fate.random() < self.killed_share
        if is_doomed:
            # Mostly late, which is when a command writes.
            share = self.fate.triangular(0.2, 1, 0.9)
            kill_after(process.pid, share * self.seconds_of.get(kind, 0.008))
        _, ending, usage = os.wait4(process.pid, 0)
        status = process.returncode = os.waitstatus_to_exitcode(ending)
        written = (os.pread(s, os.fstat(s).st_size, 0) for s in self.streams[1:])
        result = Result(process.args, status, *written)
        outage = " in an outage" if met_outage() else ""
        self.recent.append(f"{line} -> {status}{outage} {result.stderr.decode()}")
        if is_doomed and status == -signal.SIGKILL:
            self.events["commands killed"] += 1
            return None
        if outage and status == UNAVAILABLE:
            self.events["operations failed by an outage"] += 1
            return None
        assert status in expect, f"The status is {status}, and not in {expect}."
        self.seconds_of[kind] = usage.ru_utime + usage.ru_stime
        return result

    def insist(self, kind, line, data=b"", expect=(0,), **variables):
        while not (
            result := self.attempt(kind, line, data, expect, False, **variables)
        ):
            pass
        return result

    def settle(self, result, old, new, read):
        """The value after a change. One that was cut off must have left the old value or the new one."""
        if result:
            return new
        found = read()
        assert found in (old, new), "A change that was cut off left neither value."
        self.note_cut_change(found == new)
        return found

    def note_cut_change(self, happened):
        self.events[f"cut-off changes that {'held' if happened else 'did not'}"] += 1


def kill_after(process, seconds):
    """By the command's own CPU time, since by the clock nearly every kill would find it waiting for the TPM."""
    clock = ~process << 3 | 2  # What clock_getcpuclockid(3) gives.
    while not os.waitid(os.P_PID, process, os.WEXITED | os.WNOHANG | os.WNOWAIT):
        if time.clock_gettime(clock) >= seconds:
            return os.kill(process, signal.SIGKILL)
        time.sleep(0.001)
