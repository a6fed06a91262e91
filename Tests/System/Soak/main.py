"""Starts the processes, brings outages upon them, and judges the end."""

import argparse
import multiprocessing
import os
import random
import signal
import statistics
import sys
import time
from collections import Counter
from functools import partial

import migrations
import sandbox
import servers
import signed_requests
import tpm
from harness import cases
from harness.processes import PATIENCE
from harness.swtpm import NV_INDICES, PERSISTENT
from runner import SHARED_PASSCODE, Runner
from signatures import public_key
from stores import PASSCODE, VAULT
from tpm import TPM
from worker import SHARED_KEY, work

PROCESSES = 16
OPERATIONS_BETWEEN_OUTAGES = 500
MOST_GROWTH_KIB = 256
# With no leak, the heaps of their threads rise and fall by some 500 KiB.
MOST_GROWTH_KIB_OF = {"agent": 1024, "agent --secret-service": 1024}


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
    migrations.prepare(runner)
    signal.alarm(0)
    return key


class Soak:
    def __init__(self, seed, count):
        self.seed, self.count = seed, count
        service = servers.start_service()
        tpm.manufacture()
        sandbox.become_user()
        tpm.start()
        self.signer = servers.LineSigner(SHARED_KEY, prepare(seed))
        self.programs = {
            "agent": servers.start_agent(),
            "agent --secret-service": servers.start_secret_service(),
            "ssh-agent": servers.start_ssh_agent(),
            "sign --lines": self.signer.process,
            "enclave-presenced": service,
        }
        self.indices = set(TPM.handles(NV_INDICES))
        self.persistent = TPM.handles(PERSISTENT)
        # A short run may have no other moment at which they are idle.
        self.samples = {
            name: [servers.footprint(process)]
            for name, process in self.programs.items()
        }
        self.operations, self.events, self.survivors = Counter(), Counter(), Counter()
        self.progress = multiprocessing.RawArray("i", PROCESSES)
        self.calm, self.outcomes = multiprocessing.Event(), multiprocessing.Queue()
        self.failed_processes = 0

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
            self.failed_processes += bool(outcome.failure)
        for worker in workers:
            worker.join()

    def disturb(self):
        chance = random.Random(self.seed)
        next_look = next_outage = next_line = 0
        while (done := sum(self.progress)) < self.count:
            time.sleep(0.05)
            if done >= next_look:
                next_look = done + 50
                self.events["looks for leaked handles"] += tpm.check_no_handles()
                for name, process in self.programs.items():
                    self.samples[name].append(servers.footprint(process))
            if done >= next_outage:
                next_outage = done + chance.randrange(2 * OPERATIONS_BETWEEN_OUTAGES)
                is_orderly = chance.random() < 0.5
                with self.signer.turn:
                    # The lock alone would time each outage to the end of a line's turn.
                    time.sleep(chance.random() / 20)
                    with tpm.outage():
                        TPM.reboot() if is_orderly else TPM.cut_power()
                self.events["reboots" if is_orderly else "power cuts"] += 1
            if done >= next_line:
                next_line += self.count / 20
                print(f"soak: {done} of {self.count}", file=sys.stderr, flush=True)

    def judge_results(self):
        table(f"Operations: {self.operations.total()}", self.operations)
        table("Events", self.events)
        table("Found intact at the end", self.survivors)
        assert not self.failed_processes, f"{self.failed_processes} met a wrong result."

    def judge_handles(self):
        assert tpm.check_no_handles(), "The last command left its mark."
        indices, wanted = set(TPM.handles(NV_INDICES)), 3 * self.survivors["passcodes"]
        added = len(indices - self.indices)
        assert self.indices <= indices, "An NV index is lost."
        assert added == wanted, f"{added} NV indices stand for {wanted}."
        persistent = TPM.handles(PERSISTENT)
        assert persistent == self.persistent, "The persistent keys have changed."
        return cases.Outcome(note=f"{added} NV indices of the processes' passcodes")

    def judge_tries(self):
        causes = ("guesses that could be wrong", "reboots", "power cuts")
        spent, most = TPM.tries_spent(), sum(self.events[cause] for cause in causes)
        note = f"{spent} spent, of {most} that guesses and outages explain"
        assert spent <= most, note
        return cases.Outcome(note=note)

    def judge_footprint(self, name):
        """Compares the second quarter of the run, when all is warm, with the last."""
        samples = self.samples[name]
        quarter = max(len(samples) // 4, 1)
        early, late = samples[quarter : 2 * quarter] or samples, samples[-quarter:]
        before = statistics.median_low(memory for memory, _ in early)
        after = statistics.median_low(memory for memory, _ in late)
        fewest = min(descriptors for _, descriptors in samples[: 2 * quarter])
        _, left = servers.footprint(self.programs[name])
        note = f"{before} -> {after} private KiB, {fewest} -> {left} descriptors"
        most = MOST_GROWTH_KIB_OF.get(name, MOST_GROWTH_KIB)
        assert after - before <= most, f"It grows: {note}"
        assert left <= fewest, f"It leaks descriptors: {note}"
        return cases.Outcome(note=note)

    def stop(self):
        self.signer.process.stdin.close()
        with sandbox.as_root():
            for process in self.programs.values():
                if process is not self.signer.process:
                    process.terminate()
        for name, process in self.programs.items():
            assert process.wait(PATIENCE) == 0, f"{name} did not end cleanly."
        TPM.kill()

    def judgements(self):
        footprints = {
            f"{name} does not grow": partial(self.judge_footprint, name)
            for name in self.programs
        }
        return {
            "every result is the model's": self.judge_results,
            "the TPM holds what it should": self.judge_handles,
            "no try is spent on a right passcode": self.judge_tries,
            **footprints,
            "the long-running programs end cleanly": self.stop,
        }


def table(title, rows):
    print(title)
    for name, value in sorted(rows.items()):
        print(f"  {name:<42}{value:>14}")


def main():
    parser = argparse.ArgumentParser(prog="Scripts/test soak")
    parser.add_argument("--seed", type=int, default=random.randrange(10**6))
    parser.add_argument("--count", type=int, default=100_000)
    options, report = parser.parse_args(), cases.Report()
    report.say(f"soak: seed {options.seed}")
    sandbox.enter()
    soak = Soak(options.seed, options.count)
    report.run({"the run ends, and no handle leaks on the way": soak.run})
    if not report.has_failed:
        report.run(soak.judgements())
    report.say(f"CPU time: {sum(os.times()[:4]) / 60:.1f} minutes")
    return report.finish()


sys.exit(main())
