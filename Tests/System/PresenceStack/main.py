"""Runs the tests in order, inside the machine that enter.sh has made."""

import contextlib
import os
import signal
import subprocess
import sys
import traceback

import fingerprint_tests
import polkit_tests
import service_tests
from processes import running
from stack import DAEMONS, USERS, alice, service


def run(test):
    signal.alarm(60)
    try:
        for daemon in DAEMONS:
            daemon.ensure()
        test()
    except (AssertionError, OSError, subprocess.SubprocessError):
        print(f"FAILED {test.__name__}\n{traceback.format_exc(limit=4)}", flush=True)
        print("Last logged:", *service.log.read_text().splitlines()[-1:], flush=True)
        return False
    finally:
        for process in running("enclave"):
            with contextlib.suppress(ProcessLookupError):
                os.kill(process, signal.SIGKILL)
    print(f"ok {test.__name__}", flush=True)
    return True


def time_is_up(*_):
    raise TimeoutError("The test is stuck.")


def main(word=""):
    tests = [
        test
        for module in (fingerprint_tests, polkit_tests, service_tests)
        for name, test in vars(module).items()
        if name.startswith("test_") and word in name
    ]
    # In a background job it is ignored, and every program here would inherit that.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    signal.signal(signal.SIGALRM, time_is_up)
    signal.alarm(60)
    try:
        for daemon in DAEMONS:
            daemon.start()
        for user in USERS:
            user.create()
        alice.enrol("right-index-finger", alice.finger)
        results = [run(test) for test in tests]
    finally:
        for user in USERS:
            user.forget_tokens()
    print(f"{results.count(True)} passed, {results.count(False)} failed")
    return 0 if results and all(results) else 1


sys.exit(main(*sys.argv[1:]))
