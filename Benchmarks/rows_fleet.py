"""The verifier under 32 checks at once, on each store."""

import re
import sqlite3
from collections.abc import Callable, Iterator
from contextlib import closing
from functools import partial
from pathlib import Path

from bench_machine import BenchMachine
from harness import require
from harness.postgres import Cluster, program
from programs import swift_helper
from report import Pair, Result, Target
from rows_library import AUDIENCE, enrol
from timing import Sample

# A row like a seen request's: a random key, a value of its size, and an expiry with an index.
TABLE = """
    create table inserts (key text collate "C" primary key, value bytea, expiry bigint);
    create index on inserts (expiry)
"""
INSERT = "insert into inserts values (gen_random_uuid(), '\\x{}', 1)".format("00" * 44)
# They are never read, so they need only have an enrollment's size, and be spread as IDs are.
FILL_POSTGRESQL = """
    insert into enclave_records select 'enrollment/' || left(encode(sha256(int4send(n)), 'base64'), 43), value
    from generate_series(2, {}) n, (select value from enclave_records where key like 'enrollment/%') one;
    vacuum analyze; checkpoint
"""
FILL_SQLITE = """
    with recursive series(n) as (select 2 union all select n + 1 from series where n < ?)
    insert into records select 'enrollment/' || substr(hex(randomblob(22)), 2), value, null
    from series, (select value from records where key like 'enrollment/%') order by 1
"""

Timer = Callable[[], float]


def compare(
    bench: BenchMachine, work: str, ours: Timer, label: str, theirs: Timer, ratio: float
) -> Pair:
    """Each timer gives the seconds of one operation. The table shows those of a thousand."""
    samples = Sample(work, commands=0), Sample(label, commands=0)
    for _ in range(bench.sizes.long_rounds):
        for sample, timer in zip(samples, (ours, theirs), strict=True):
            sample.seconds.append(1000 * timer())
    return Pair(f"1,000 checks {work}", *samples, Target(ratio))


def checking(
    bench: BenchMachine, registry: Path | str, job: str = "check-together"
) -> float:
    count = bench.sizes.lines // 2 if job == "check-together" else bench.sizes.repeats
    return (
        float(bench.tool(swift_helper(), job, registry, AUDIENCE, str(count))) / count
    )


def inserting(bench: BenchMachine, cluster: Cluster) -> float:
    flags = f"-n -M prepared -c 32 -j 2 -t {bench.sizes.lines // 32} -f -".split()
    report = cluster.run(program("pgbench"), *flags, cluster.url(), data=INSERT)
    rate = re.search(r"tps = ([\d.]+)", report)
    require(rate, f"pgbench gave no rate. {report}")
    return 1 / float(rate[1] if rate else 0)


def on_postgresql(bench: BenchMachine) -> Iterator[Result]:
    with Cluster(bench.folder) as cluster:
        cluster.sql(TABLE)
        few, many = cluster.new_registry(), cluster.new_registry()
        for registry, count in ((few, 10), (many, 10 * bench.sizes.items)):
            enrol(bench, registry)
            cluster.sql(FILL_POSTGRESQL.format(count), registry)
        small, large = partial(checking, bench, few), partial(checking, bench, many)
        yield compare(
            bench,
            "on PostgreSQL",
            small,
            "`pgbench`'s inserts",
            partial(inserting, bench, cluster),
            2,
        )
        yield compare(
            bench, f"there, among {count:,} enrollments", large, "Among 10", small, 1.2
        )


def on_sqlite(bench: BenchMachine) -> Iterator[Result]:
    few, many = bench.folder / "few.sqlite", bench.folder / "many.sqlite"
    for registry, count in ((few, 10), (many, 10 * bench.sizes.items)):
        enrol(bench, registry)
        with closing(sqlite3.connect(registry)) as database, database:
            database.execute(FILL_SQLITE, (count,))
    small, large = partial(checking, bench, few), partial(checking, bench, many)
    yield compare(
        bench,
        "on SQLite",
        small,
        "A transaction each, as in release 1",
        partial(small, "check"),
        0.25,
    )
    yield compare(
        bench, f"there, among {count:,} enrollments", large, "Among 10", small, 1.2
    )
