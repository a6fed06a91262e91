"""Tests the PAM module under real libpam and pam_unix, inside the machine that enter.sh makes."""

import os
import signal
import sys
from contextlib import suppress
from functools import partial

import home_tests
import module_tests
from harness import cases
from stack import tpm, users

TESTS = cases.tests_in(module_tests, home_tests)


def run(test):
    try:
        test()
    finally:
        while users:
            user = users.pop()
            for process in user.processes():
                with suppress(ProcessLookupError):
                    os.kill(process, signal.SIGKILL)
            user.forget_tokens()


def main():
    options = cases.parser("Scripts/test login", __doc__).parse_args()
    names, report = cases.choose(TESTS, options), cases.Report()
    if os.getppid() != 1 or not os.path.isdir("/run/login/etc/upper"):
        sys.exit("This would change the machine itself. Run Scripts/test login.")
    with tpm:
        report.run({name: partial(run, TESTS[name]) for name in names})
    return report.finish()


sys.exit(main())
