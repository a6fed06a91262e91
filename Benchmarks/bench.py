"""Measures enclave beside its peers on a software TPM, and prints Markdown tables."""

import argparse
import sys
import time
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import bench_machine
import hardware
import rows_access
import rows_agent
import rows_build
import rows_files
import rows_fleet
import rows_growth
import rows_keyring
import rows_library
import rows_pkcs11
import rows_scale
import rows_tpm
from harness import Skipped, cases
from harness.processes import unwind_on_signals
from report import Result, tables

ROWS: dict[str, Callable[[bench_machine.BenchMachine], Iterator[Result]]] = {
    "cold-sign": rows_tpm.cold_sign,
    "cold-decrypt": rows_tpm.cold_decrypt,
    "sign-lines": rows_tpm.sign_lines,
    "wallet-create": rows_files.wallet_create,
    "wallet-open": rows_files.wallet_open,
    "wallet-copy": rows_files.wallet_against_copy,
    "wallet-rewrite": rows_files.wallet_rewrite,
    "sign-large": rows_files.sign_large,
    "many-keys": rows_scale.many_keys,
    "many-secrets": rows_scale.many_secrets,
    "many-app-items": rows_scale.many_app_items,
    "key-list": rows_scale.key_list,
    "secret-list": rows_scale.secret_list,
    "vault-list": rows_scale.vault_list,
    "growth": rows_growth.growth,
    "access": rows_access.access,
    "presence": rows_access.presence,
    "swift-api": rows_library.swift_api,
    "ssh-agent": rows_agent.ssh_agent,
    "pkcs11-sign": rows_pkcs11.pkcs11_sign,
    "agent-memory": rows_pkcs11.agent_memory,
    "keyring": rows_keyring.keyring,
    "verifier": rows_library.verifier_check,
    "fleet-postgresql": rows_fleet.on_postgresql,
    "fleet-sqlite": rows_fleet.on_sqlite,
    "clean-build": rows_build.clean_build,
}


def parse() -> argparse.Namespace:
    parser = cases.parser("Scripts/bench", __doc__)
    parser.epilog = f"With no WORD, all rows but clean-build: {', '.join(ROWS)}."
    add = parser.add_argument
    add("--all", action="store_true", help="every row, clean-build too")
    add("--quick", action="store_true", help="tiny sizes, to see that it runs")
    for place, default in (("memory", "/dev/shm"), ("disk", "/var/tmp")):
        text = f"where scratch files go to be in {place} (default: {default})"
        add(f"--{place}", type=Path, default=default, metavar="DIR", help=text)
    return parser.parse_intermixed_args()


def measure(options: argparse.Namespace) -> int:
    """The tables go to standard output, and the report of the rows to standard error."""
    names = cases.choose(ROWS, options)
    if not options.all and not options.words:
        names.remove("clean-build")
    results: list[Result] = []
    notes = ["These sizes are too small to judge by."] if options.quick else []

    def run_row(bench: bench_machine.BenchMachine, name: str) -> cases.Outcome:
        start = time.monotonic()
        try:
            results.extend(ROWS[name](bench))
        except Skipped as reason:
            notes.append(f"`{name}` is incomplete: {reason}.")
            raise
        except Exception:
            notes.append(f"`{name}` failed.")
            bench.tpm.flush()
            raise
        return cases.Outcome(note=f"{time.monotonic() - start:.1f} s")

    report = cases.Report(sys.stderr)
    sizes = bench_machine.QUICK if options.quick else bench_machine.FULL
    with bench_machine.opened(sizes, options.memory, options.disk) as bench:
        description = hardware.describe(bench)
        report.run({name: partial(run_row, bench, name) for name in names})
    print(description, *notes, sep="\n")
    print(tables(results), end="", flush=True)
    return report.finish()


def main() -> int:
    unwind_on_signals()
    try:
        return measure(parse())
    except (AssertionError, OSError) as error:
        print(f"bench: {error}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        return 130


if __name__ == "__main__":
    sys.exit(main())
