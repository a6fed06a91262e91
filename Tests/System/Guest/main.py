"""Checks the Debian package in a virtual machine."""

import argparse
import functools
import importlib
import os
import sys
import time
from pathlib import Path

import headers
from accounts import alice, root
from guest import SUITE, guest
from harness import cases
from harness.processes import unwind_on_signals

# These restart the guest. Coming last, they spare the others a boot. The very last clears the TPM.
LAST = ["firmware", "power", "login", "security_keys"]


def find_checks():
    """Each test_ function in checks/, named as TOPIC/NAME."""
    topics = {path.stem for path in Path(__file__).with_name("checks").glob("*.py")}
    return {
        f"{topic}/{name.removeprefix('test_')}": functools.partial(in_guest, check)
        for topic in sorted(topics - set(LAST)) + LAST
        for name, check in cases.tests_in(
            importlib.import_module(f"checks.{topic}")
        ).items()
    }


@functools.cache
def set_up():
    """What an administrator and a user do on a new machine. A failure here ends the run."""
    try:
        guest.ensure()
        guest.commands_before_package = list(guest.chip.commands)
        root.tool(f"dpkg --install {SUITE}/current.deb")
        root.tool("pam-auth-update --enable enclave")
        # A new swtpm allows only three wrong guesses.
        root.ok("setup --lockout-password-out lockout-password")
        alice.create("tss").set_passcode()
    except AssertionError as error:
        sys.exit(f"The guest could not be set up. See {guest.folder}. {error}")


def in_guest(check):
    set_up()
    guest.ensure()
    try:
        return check()
    except Exception as error:
        if guest.is_up:
            journal = root.tool("journalctl --boot --lines=8 --output=short-monotonic")
            error.add_note(f"The guest's journal ends:\n{journal}")
        raise


def timed(check):
    began = time.monotonic()
    outcome = check() or cases.Outcome()
    outcome.note = f"{time.monotonic() - began:.0f} s{outcome.note}"
    return outcome


def main():
    parser = cases.parser("Scripts/test vm [trixie]", __doc__)
    parser.add_argument("--tcg", action="store_true", help="do not use KVM")
    parser.add_argument("--debian", help=argparse.SUPPRESS)
    parser.add_argument("--package", help=argparse.SUPPRESS)
    options = parser.parse_intermixed_args()
    checks = find_checks()
    if options.debian == "trixie":
        checks["headers/the_sources_build_against_debian_13"] = headers.build
    names, report = cases.choose(checks, options), cases.Report()
    unwind_on_signals()
    # For mke2fs.
    os.environ["PATH"] += ":/usr/sbin:/sbin"
    with guest.made(options.debian, options.package, may_use_kvm=not options.tcg):
        report.say(f"Debian {guest.debian}, under {guest.accelerator}")
        report.run({name: functools.partial(timed, checks[name]) for name in names})
    return report.finish()


if __name__ == "__main__":
    sys.exit(main())
