"""Large stores, against small ones."""

import hashlib
import json
import shutil
import sqlite3
from collections.abc import Callable, Iterator
from contextlib import closing
from pathlib import Path

from bench_machine import KEY, PAYLOAD, BenchMachine
from checks import Check, equals, signs
from harness import require
from programs import swift_helper
from report import Pair, Result, Target
from rows_tpm import DIGEST
from timing import Job, alternate

ITEM = ("--service", "filler-0", "--account", "me")


def home_with_keys(bench: BenchMachine, count: int) -> Path:
    """The benchmark's key, and copies of its file under other names."""
    home = bench.memory / f"keys-{count}"
    if not home.exists():
        key = Path(json.loads(bench.ok("key", "show", KEY, "--json"))["file"])
        folder = home / key.parent.relative_to(bench.variables["ENCLAVE_HOME"])
        home.mkdir(mode=0o700)
        folder.mkdir(mode=0o700, parents=True)
        for name in [KEY, *(f"filler-{number}" for number in range(1, count))]:
            shutil.copy(key, folder / f"{name}{key.suffix}")
    return home


def home_with_items(bench: BenchMachine, count: int) -> Path:
    """One real item, and copies of its row under other names."""
    home = bench.memory / f"items-{count}"
    if not home.exists():
        bench.ok("--home", home, "secret", "set", *ITEM, data=PAYLOAD)
        with closing(sqlite3.connect(next(home.rglob("keychain.sqlite")))) as database:
            _, *rest = database.execute("SELECT * FROM items").fetchone()
            database.executemany(
                f"INSERT INTO items VALUES (?{', ?' * len(rest)})",
                ((f"filler-{number}", *rest) for number in range(1, count)),
            )
            database.commit()
    return home


def lists(count: int, first: int = 0) -> Check:
    """The output has a row for each of `count` entries, and every filler is named."""
    names = {b"filler-%d" % number for number in range(first, count)}

    def check(output: bytes) -> None:
        rows = output.splitlines()
        listed = {row.split()[0].split(b"/")[0] for row in rows}
        require(len(rows) == count and names <= listed, "The list is wrong.")
        require(b"damaged" not in output, "The list has damaged entries.")

    return check


def among(
    bench: BenchMachine, work: str, noun: str, count: int, job: Callable[[int], Job]
) -> Pair:
    ours, few = alternate(bench, bench.sizes.short_rounds, job(count), job(10))
    few.label = "Among 10"
    return Pair(f"`{work}` among {count:,} {noun}", ours, few, Target(1.2))


def tenfold(
    bench: BenchMachine, work: str, noun: str, count: int, job: Callable[[int], Job]
) -> Pair:
    ours, few = alternate(bench, bench.sizes.long_rounds, job(count), job(count // 10))
    few.label = f"{count // 10:,} {noun}"
    return Pair(f"`{work}`, {count:,} {noun}", ours, few, Target(12, mebibytes=32))


def many_keys(bench: BenchMachine) -> Iterator[Result]:
    def job(count: int) -> Job:
        home = home_with_keys(bench, count)
        words = ("--home", home, "sign", "-k", KEY, bench.payload)
        return Job("", (bench.program, *words), signs(bench, DIGEST))

    yield among(bench, "sign", "keys", bench.sizes.keys, job)


def many_secrets(bench: BenchMachine) -> Iterator[Result]:
    def job(count: int) -> Job:
        words = ("--home", home_with_items(bench, count), "secret", "get", *ITEM)
        return Job("", (bench.program, *words), equals(PAYLOAD))

    yield among(bench, "secret get", "items", bench.sizes.items, job)


def copy_app_item(database: sqlite3.Connection, count: int) -> None:
    """Copies the one item's rows, with their index, to other accounts of its service."""

    def term(account: str) -> int:
        digest = hashlib.sha256(b"\1\0\0\0\4acct\2" + account.encode()).digest()
        return int.from_bytes(digest[:8], "big", signed=True)

    service, first, *rest = database.execute("SELECT * FROM items").fetchone()
    own, *_, fields = database.execute("SELECT * FROM details").fetchone()
    terms = {row[0] for row in database.execute("SELECT term FROM terms")}
    terms.remove(term(first))
    for number in range(1, count):
        account, reference = f"#{number:07}", own[:-8] + number.to_bytes(8, "big")
        copy = fields.replace(first.encode(), account.encode()).replace(own, reference)
        row = (service, account, *rest)
        database.execute(f"INSERT INTO items VALUES (?, ?{', ?' * len(rest)})", row)
        details = (reference, service, account, "", copy)
        database.execute("INSERT INTO details VALUES (?, ?, ?, ?, ?)", details)
        entries = [(each, reference) for each in terms | {term(account)}]
        database.executemany("INSERT INTO terms VALUES (?, ?)", entries)
    database.commit()


def many_app_items(bench: BenchMachine) -> Iterator[Result]:
    def job(count: int) -> Job:
        home = bench.memory / f"app-items-{count}"
        helper = ("env", f"ENCLAVE_HOME={home}", swift_helper(), "items")
        bench.tool(*helper, "0")
        with closing(sqlite3.connect(home / "keychain.sqlite")) as database:
            copy_app_item(database, count)
        return Job("", (*helper, "100"), equals(b""))

    yield among(bench, "SecItemCopyMatching", "items", bench.sizes.items, job)


def key_list(bench: BenchMachine) -> Iterator[Result]:
    def job(count: int) -> Job:
        words = ("--home", home_with_keys(bench, count), "key", "list")
        return Job("", (bench.program, *words), lists(count, first=1))

    yield tenfold(bench, "key list", "keys", bench.sizes.keys, job)


def secret_list(bench: BenchMachine) -> Iterator[Result]:
    def job(count: int) -> Job:
        words = ("--home", home_with_items(bench, count), "secret", "list")
        return Job("", (bench.program, *words), lists(count))

    yield tenfold(bench, "secret list", "items", bench.sizes.items, job)


def vault_list(bench: BenchMachine) -> Iterator[Result]:
    helper = swift_helper()

    def job(count: int) -> Job:
        # Unlocked, since scrypt's fixed cost would flatter the ratio.
        vault = bench.memory / f"vault-{count}"
        for verb in ("init", "unlock"):
            bench.ok("vault", verb, vault, "--passphrase-file", bench.passcode)
        bench.tool(helper, "notes", vault, str(count))
        return Job("", (bench.program, "vault", "list", vault), lists(count))

    yield tenfold(bench, "vault list", "notes", bench.sizes.notes, job)
