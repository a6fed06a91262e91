"""Runs one operation under one fault, and raises unless all that is promised holds."""

import json
import re
import signal
from fnmatch import fnmatch

from faults import SLOW

START_AUTH_SESSION = "command 0x176"
UNAVAILABLE, INPUT_OUTPUT = 8, 11
SCRATCH = ("tpm/*", "run/*", "*.lock")


class Judge:
    def __init__(self, operation, machine):
        self.operation, self.machine = operation, machine
        for step in operation.prepare:
            step(machine) if callable(step) else machine.ok(step)
        self.start = machine.snapshot()
        machine.restore(self.start)
        self.report = None
        with machine.suffering(None):
            result = operation.run(machine)
        self.exchanges, self.calls = machine.exchanges, machine.calls
        self.stored = machine.stored_in_tpm()
        self._demand_right(result)
        assert not operation.is_done or operation.is_done(machine), "it did nothing"

    def try_out(self, fault):
        """Returns how the operation ended."""
        operation, machine = self.operation, self.machine
        result, spent = self._run_under(fault)
        if not machine.was_struck:
            return "not reached"
        # The TPM counts a proof in a session whose nonce was damaged as a wrong guess.
        is_admitted = (
            fault.kind in ("change", "shorten") and fault.target == START_AUTH_SESSION
        )
        assert spent <= max(operation.tries, is_admitted), f"it cost {spent} tries"
        has_ended_well = result.returncode == operation.status
        if has_ended_well:
            self._demand_right(result)
        else:
            self._demand_clear_error(result, fault)
            machine.has_failed = True
        is_changed = self._demand_other_files_kept(fault)
        is_done = operation.is_done and is_changed and operation.is_done(machine)
        if not is_done:
            assert not (has_ended_well and operation.is_done), "it falsely succeeded"
            self._demand_next_run_works(is_changed)
        if machine.tpm.loaded() and not fault.is_on_disk:
            machine.ok("status")
            assert not machine.tpm.loaded(), "handles stay in the TPM"
        stored = machine.stored_in_tpm()
        assert stored == self.stored, f"the TPM holds {stored}, not {self.stored}"
        if spent > operation.tries:
            return "error, and a try spent"
        if has_ended_well:
            return "right result"
        return "killed" if fault.kind == "kill" else "clear error"

    def _run_under(self, fault):
        machine = self.machine
        # On a busy machine a short timeout can end the run before the fault's step.
        for timeout in (80, 400, 4000) if fault.kind in SLOW else (None,):
            machine.restore(self.start)
            tries = machine.tpm.tries_spent()
            with machine.suffering(fault, timeout):
                result = self.operation.run(machine)
            if machine.was_struck:
                break
        return result, machine.tpm.tries_spent() - tries

    def _demand_right(self, result):
        status = result.returncode
        assert status == self.operation.status, f"exit {status}: {result.stderr}"
        self.operation.check(self.machine, result.stdout)
        if self.operation.is_report:
            report = re.sub(rb'"unlockSeconds":\d+', b"", result.stdout)
            self.report = self.report or report
            wrong = set(report.split(b",")) - set(self.report.split(b","))
            assert report == self.report, f"it reports {wrong or 'too little'}"

    def _demand_clear_error(self, result, fault):
        expected = INPUT_OUTPUT if fault.is_on_disk else UNAVAILABLE
        if fault.kind == "kill":
            expected = -signal.SIGKILL
        said = result.stderr.decode(errors="replace").strip()
        assert result.returncode == expected, f"exit {result.returncode}: {said}"
        if fault.kind != "kill":
            error = json.loads(said.splitlines()[-1])["error"]
            assert error["status"] == expected and error["message"], said
        if self.operation.check_partial:
            self.operation.check_partial(self.machine, result.stdout)
        else:
            assert not result.stdout, "it failed, but wrote a result"

    def _demand_other_files_kept(self, fault):
        """Returns whether anything at all has changed, in the TPM or on the disk."""
        before, after = self.machine.before, self.machine.files()
        allowed = SCRATCH + self.operation.touches
        # A draft has a name just before it replaces a file, and nobody is left to remove it.
        allowed += ("*.tmp*",) if fault.kind == "kill" else ()
        for name in before.keys() | after.keys():
            if before.get(name) != after.get(name):
                assert any(fnmatch(name, each) for each in allowed), f"{name} changed"
                assert ".tmp" not in name or fault.kind == "kill", f"{name} is left"
        return before != after

    def _demand_next_run_works(self, is_changed):
        operation, machine = self.operation, self.machine
        tries = machine.tpm.tries_spent()
        result = operation.run(machine)
        try:
            self._demand_right(result)
            spent = machine.tpm.tries_spent() - tries
            assert spent <= operation.tries, f"it cost {spent} tries"
            if operation.is_done and is_changed:
                assert operation.is_done(machine), "it did nothing"
        except AssertionError as error:
            raise AssertionError(f"in the next run, {error}") from None
