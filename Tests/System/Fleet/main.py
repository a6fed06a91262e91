"""Tests the verifier as a fleet runs it. A case that takes a registry runs on each store."""

import inspect
import os
import sys
import tempfile
from functools import partial
from pathlib import Path

import certificate_tests
import machine_tests
import postgres_tests
import store_tests
from harness import cases
from harness.postgres import Cluster
from harness.processes import unwind_on_signals
from world import World


def run(test, store, shared):
    with (
        tempfile.TemporaryDirectory() as folder,
        World(Path(folder), shared["cluster"]) as world,
    ):
        if store == "postgresql":
            world.db = world.cluster.new_registry()
        test(world, *([store] if store else []))


def main():
    options = cases.parser("Scripts/test fleet", __doc__).parse_intermixed_args()
    modules = (postgres_tests, store_tests, machine_tests, certificate_tests)
    known, shared = {}, {}
    for name, test in cases.tests_in(*modules).items():
        if "store" not in inspect.signature(test).parameters:
            known[name] = partial(run, test, None, shared)
            continue
        for store in ("sqlite", "postgresql"):
            known[f"{name}[{store}]"] = partial(run, test, store, shared)
    names, report = cases.choose(known, options), cases.Report()
    unwind_on_signals()
    with tempfile.TemporaryDirectory() as folder, Cluster(Path(folder)) as cluster:
        shared["cluster"] = cluster
        report.run({name: known[name] for name in names}, len(os.sched_getaffinity(0)))
    return report.finish()


sys.exit(main())
