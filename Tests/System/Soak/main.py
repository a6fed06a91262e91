"""Starts the processes, brings outages upon them, and judges the end. For Scripts/soak."""

import argparse
import multiprocessing
import os
import random
import signal
import statistics
import sys
import time
from collections import Counter
from pathlib import Path

import sandbox
import servers
import signed_requests
import tpm
from runner import SHARED_PASSCODE, Runner
from signatures import public_key
from stores import PASSCODE, VAULT
from worker import SHARED_KEY, work

PROCESSES = 16
OPERATIONS_BETWEEN_OUTAGES = 500
MOST_GROWTH_KIB = 256


def prepare(seed):
    """Fills the shared home, and gives the key that all may use."""
    runner = Runner("setup", seed)
    SHARED_PASSCODE.write_text("shared passcode")
    passphrase = f"{VAULT} --passphrase-file {runner.file('passphrase', 'six words')}"
    for line in (
        f"passcode set {PASSCODE}",
        f"vault init {passphrase}",
        f"vault remember {passphrase} --require none --auto-lock 240h",
        f"vault unlock {VAULT}",
    ):
        runner.insist("setup", line)
    key = public_key(runner.insist("setup", f"key create {SHARED_KEY} --json").json)
    signed_requests.enrol(runner, SHARED_KEY)
    signal.alarm(0)
    return key


class Soak:
    def __init__(self, seed, count):
        self.seed, self.count = seed, count
        service = servers.start_service()
        sandbox.become_user()
        self.tpm = tpm.TPM()
        self.signer = servers.LineSigner(SHARED_KEY, prepare(seed))
        self.programs = {
            "ssh-agent": servers.start_agent(),
            "sign --lines": self.signer.process,
            "enclave-presenced": service,
        }
        self.indices = tpm.handles(tpm.NV_INDICES)
        self.persistent = tpm.handles(tpm.PERSISTENT)
        # A short run may have no other moment at which they are idle.
        self.samples = {
            name: [servers.footprint(process)]
            for name, process in self.programs.items()
        }
        self.operations, self.events, self.survivors = Counter(), Counter(), Counter()
        self.progress = multiprocessing.RawArray("i", PROCESSES)
        self.calm, self.outcomes = multiprocessing.Event(), multiprocessing.Queue()
        self.failures = []

    def work(self, number):
        share = -(-self.count // PROCESSES)

        def report(done):
            self.progress[number] = min(done, share)

        runner = Runner(f"p{number}", self.seed)
        outcome = work(runner, share, self.signer, report, self.calm.wait)
        report(share)
        self.outcomes.put(outcome)

    def run(self):
        context = multiprocessing.get_context("fork")
        workers = [
            context.Process(target=self.work, args=[n], daemon=True)
            for n in range(PROCESSES)
        ]
        for worker in workers:
            worker.start()
        self.disturb()
        self.calm.set()
        for _ in workers:
            outcome = self.outcomes.get()
            self.operations += outcome.operations
            self.events += outcome.events
            self.survivors += outcome.survivors
            self.require(not outcome.failure, "A process met a wrong result.")
        for worker in workers:
            worker.join()

    def disturb(self):
        chance = random.Random(self.seed)
        next_look = next_outage = next_line = 0
        while (done := sum(self.progress)) < self.count:
            time.sleep(0.05)
            if done >= next_look:
                next_look = done + 50
                self.events["looks for leaked handles"] += self.tpm.check_no_handles()
                for name, process in self.programs.items():
                    self.samples[name].append(servers.footprint(process))
            if done >= next_outage:
                next_outage = done + chance.randrange(2 * OPERATIONS_BETWEEN_OUTAGES)
                is_orderly = chance.random() < 0.5
                with self.signer.turn:
                    # The lock alone would time each outage to the end of a line's turn.
                    time.sleep(chance.random() / 20)
                    self.tpm.reboot() if is_orderly else self.tpm.cut_power()
                self.events["reboots" if is_orderly else "power cuts"] += 1
            if done >= next_line:
                next_line += self.count / 20
                print(f"soak: {done} of {self.count}", file=sys.stderr, flush=True)

    def require(self, holds, failure):
        if not holds:
            self.failures.append(failure)

    def judge_tpm(self):
        self.require(self.tpm.check_no_handles(), "The last command left its mark.")
        indices, wanted = tpm.handles(tpm.NV_INDICES), 3 * self.survivors["passcodes"]
        added = len(indices - self.indices)
        self.require(self.indices <= indices, "An NV index is lost.")
        self.require(added == wanted, f"{added} NV indices stand for {wanted}.")
        persistent = tpm.handles(tpm.PERSISTENT)
        self.require(persistent == self.persistent, "The persistent keys have changed.")
        causes = ("guesses that could be wrong", "reboots", "power cuts")
        spent, most = tpm.tries_spent(), sum(self.events[cause] for cause in causes)
        self.require(spent <= most, "Tries were spent on right passcodes.")
        return {"NV indices of the processes' passcodes": added, "tries spent": spent}

    def judge_footprints(self):
        """Compares the second quarter of the run, when all is warm, with the last."""
        rows = {}
        for name, samples in self.samples.items():
            quarter = max(len(samples) // 4, 1)
            early, late = samples[quarter : 2 * quarter] or samples, samples[-quarter:]
            before, after = (
                statistics.median_low(memory for memory, _ in part)
                for part in (early, late)
            )
            fewest = min(descriptors for _, descriptors in samples[: 2 * quarter])
            _, left = servers.footprint(self.programs[name])
            self.require(after - before <= MOST_GROWTH_KIB, f"{name} grows.")
            self.require(left <= fewest, f"{name} leaks descriptors.")
            rows[f"{name}: private KiB"] = f"{before} -> {after}"
            rows[f"{name}: descriptors"] = f"{fewest} -> {left}"
        return rows

    def stop(self):
        self.signer.process.stdin.close()
        with sandbox.as_root():
            for name in ("ssh-agent", "enclave-presenced"):
                self.programs[name].terminate()
        for name, process in self.programs.items():
            self.require(process.wait(60) == 0, f"{name} did not end cleanly.")
        self.tpm.process.kill()
        self.tpm.process.wait()


def table(title, rows):
    print(f"\n{title}")
    for name, value in sorted(rows.items()):
        print(f"  {name:<42}{value:>14}")


def main():
    parser = argparse.ArgumentParser(prog="Scripts/soak")
    parser.add_argument("programs", type=Path, help=argparse.SUPPRESS)
    parser.add_argument("--seed", type=int, default=random.randrange(10**6))
    parser.add_argument("--count", type=int, default=100_000)
    options = parser.parse_args()
    print(f"soak: seed {options.seed}", flush=True)
    sandbox.enter(options.programs)
    soak = Soak(options.seed, options.count)
    soak.run()
    table(f"Operations: {soak.operations.total()}", soak.operations)
    table("Events", soak.events)
    table("Found intact at the end", soak.survivors)
    table("The TPM", soak.judge_tpm())
    table("The long-running programs", soak.judge_footprints())
    soak.stop()
    print(f"\nCPU time: {sum(os.times()[:4]) / 60:.1f} minutes")
    print(*(f"FAILED: {failure}" for failure in soak.failures), sep="\n")
    print("The soak failed." if soak.failures else "The soak passed.")
    return 1 if soak.failures else 0


sys.exit(main())
