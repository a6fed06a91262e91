"""Tests the PKCS#11 module. Each case is a process of its own, with a new TPM, and must print nothing."""

import os
import signal
import sys
import tempfile
import traceback
from contextlib import suppress
from functools import partial
from pathlib import Path

import access_tests
import bad_agent_tests
import client_tests
import guide_tests
import host_tests
import interface_tests
from harness import Skipped, cases
from harness.processes import PATIENCE, unwind_on_signals
from world import World

SECONDS_UNTIL_STUCK = 4 * PATIENCE
SKIPPED_STATUS = 77


def all_cases():
    """A case is a test, and the arguments of its World."""
    modules = (interface_tests, access_tests, host_tests, bad_agent_tests)
    tests = cases.tests_in(*modules, client_tests, guide_tests)
    for name, test in tests.items():
        for variant, options in getattr(test, "variants", {"": {}}).items():
            yield f"{name}{variant}", partial(run_apart, test, options)


def time_is_up(*_):
    raise TimeoutError("The case is stuck.")


def become_host(test, options, folder):
    """The module is loaded into this process, which has no terminal, and whose output is kept."""
    os.setsid()
    signal.signal(signal.SIGALRM, time_is_up)
    signal.alarm(SECONDS_UNTIL_STUCK)
    # Python ignores it, which would hide one that the module raised.
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)
    output = os.open(folder / "output", os.O_WRONLY | os.O_CREAT | os.O_APPEND)
    os.dup2(output, 1)
    os.dup2(output, 2)
    try:
        with World(folder, **options) as world:
            test(world)
    except Skipped as reason:
        print(reason, end="", file=sys.stderr, flush=True)
        return SKIPPED_STATUS
    except BaseException:  # noqa: BLE001
        traceback.print_exc()
        return 1
    return 0


def run_apart(test, options):
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        host = os.fork()
        if host == 0:
            os._exit(become_host(test, options, Path(folder)))
        try:
            status = wait_for(host)
        finally:
            with suppress(ProcessLookupError):
                os.killpg(host, signal.SIGKILL)
        output = Path(folder, "output").read_text(errors="replace")
    if status == SKIPPED_STATUS:
        raise Skipped(output)
    if status != 0 or output:
        return cases.Outcome(cases.Verdict.FAILED, f"status {status}\n{output}")
    return None


def wait_for(host):
    """Python cannot raise inside a call of the module, so a host that is stuck there has to be killed."""
    signal.signal(signal.SIGALRM, lambda *_: os.kill(host, signal.SIGKILL))
    signal.alarm(SECONDS_UNTIL_STUCK + PATIENCE)
    try:
        return os.waitstatus_to_exitcode(os.waitpid(host, 0)[1])
    finally:
        signal.alarm(0)


def main():
    options = cases.parser("Scripts/test pkcs11", __doc__).parse_args()
    known = dict(all_cases())
    names, report = cases.choose(known, options), cases.Report()
    unwind_on_signals()
    if not client_tests.PROVIDER:
        report.say("OpenSSL's provider is not installed, and so is not tried.")
    report.run({name: known[name] for name in names}, len(os.sched_getaffinity(0)) + 1)
    return report.finish()


sys.exit(main())
