"""Tests the presence service against real polkit, PAM and fprintd, inside the machine that enter.sh makes."""

import contextlib
import os
import signal
import sys
from functools import partial

import fingerprint_tests
import pkcs11_tests
import polkit_tests
import service_tests
from harness import cases
from harness.processes import PATIENCE
from processes import running
from stack import DAEMONS, USERS, alice, configure_bus, service

TESTS = cases.tests_in(fingerprint_tests, polkit_tests, service_tests, pkcs11_tests)
SECONDS_UNTIL_STUCK = 2 * PATIENCE


def run(test):
    signal.alarm(SECONDS_UNTIL_STUCK)
    try:
        for daemon in DAEMONS:
            daemon.ensure()
        test()
    except Exception as error:
        last = service.log.read_text().splitlines()[-1:]
        error.add_note(f"The service last logged: {last}")
        raise
    finally:
        for process in running("enclave"):
            with contextlib.suppress(ProcessLookupError):
                os.kill(process, signal.SIGKILL)


def time_is_up(*_):
    raise TimeoutError("The test is stuck.")


def main():
    options = cases.parser("Scripts/test presence", __doc__).parse_args()
    names, report = cases.choose(TESTS, options), cases.Report()
    if os.getppid() != 1 or not os.path.ismount("/run/stack/layer"):
        sys.exit("This would change the machine itself. Run Scripts/test presence.")
    # In a background job it is ignored, and every program here would inherit that.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    signal.signal(signal.SIGALRM, time_is_up)
    signal.alarm(SECONDS_UNTIL_STUCK)
    try:
        configure_bus()
        for daemon in DAEMONS:
            daemon.start()
        for user in USERS:
            user.create()
        alice.enrol("right-index-finger", alice.finger)
        report.run({name: partial(run, TESTS[name]) for name in names})
    finally:
        for user in USERS:
            user.forget_tokens()
    return report.finish()


sys.exit(main())
