"""Large files, against age and OpenSSL."""

import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from bench_machine import KEY, BenchMachine
from checks import equals, signs
from harness.processes import Word
from report import Pair, Result, Target
from timing import Job, Sample, alternate


def size(bench: BenchMachine) -> str:
    mebibytes = bench.sizes.mebibytes
    return f"{mebibytes} MiB" if mebibytes % 1024 else f"{mebibytes // 1024} GiB"


@contextmanager
def large_file(bench: BenchMachine, place: Path) -> Iterator[Path]:
    """A file in a folder of its own, in which no two mebibytes are alike."""
    block = os.urandom((1 << 20) - 8)
    with TemporaryDirectory(dir=place) as folder:
        path = Path(folder, "plain")
        with path.open("wb") as file:
            for number in range(bench.sizes.mebibytes):
                file.write(number.to_bytes(8, "big") + block)
            file.flush()
            os.fsync(file.fileno())
        yield path


def places(bench: BenchMachine) -> list[tuple[str, Path, int]]:
    return [
        ("in memory", bench.memory, bench.sizes.long_rounds),
        ("on disk", bench.folder, bench.sizes.slow_rounds),
    ]


def age_key(bench: BenchMachine, plain: Path) -> tuple[Path, str]:
    identity = plain.with_name("identity")
    bench.tool("age-keygen", "-o", identity)
    return identity, bench.tool("age-keygen", "-y", identity).decode().strip()


def encrypting(
    bench: BenchMachine, plain: Path, recipient: str, wallet: Path, aged: Path
) -> tuple[list[Word], list[Word]]:
    rules = ["--require", "none", "--recovery-recipient", recipient]
    return (
        [bench.program, "wallet", "create", wallet, plain, *rules],
        ["age", "-r", recipient, "-o", aged, plain],
    )


def checking(
    bench: BenchMachine, output: Path, *compare: Word
) -> Callable[[bytes], None]:
    """Compares, then removes the output, so that the next run waits for none of it."""

    def check(_: bytes) -> None:
        bench.tool(*compare)
        output.unlink()

    return check


def wallet_create(bench: BenchMachine) -> Iterator[Result]:
    script = 'age -d -i "$0" "$1" | cmp - "$2"'
    for where, place, rounds in places(bench):
        with large_file(bench, place) as plain:
            identity, recipient = age_key(bench, plain)
            output = plain.with_name("output")
            create, age = encrypting(bench, plain, recipient, output, output)
            shell = ("bash", "-o", "pipefail", "-c", script, identity, output, plain)
            check = checking(bench, output, *shell)
            ours, peer = alternate(
                bench, rounds, Job("", create, check), Job("`age -r`", age, check)
            )
        target = Target(0.75, mebibytes=32) if place == bench.memory else None
        yield Pair(f"`wallet create`, {size(bench)} {where}", ours, peer, target)


def wallet_open(bench: BenchMachine) -> Iterator[Result]:
    for where, place, rounds in places(bench):
        with large_file(bench, place) as plain:
            identity, recipient = age_key(bench, plain)
            wallet, aged, output = map(plain.with_name, ("wallet", "aged", "output"))
            for words in encrypting(bench, plain, recipient, wallet, aged):
                bench.tool(*words)
            bench.tool("sync", aged)
            check = checking(bench, output, "cmp", output, plain)
            ours, peer = alternate(
                bench,
                rounds,
                Job("", [bench.program, "wallet", "open", wallet, "-o", output], check),
                Job(
                    "`age -d`", ["age", "-d", "-i", identity, "-o", output, aged], check
                ),
            )
        target = Target(0.6, mebibytes=32) if place == bench.memory else None
        yield Pair(f"`wallet open`, {size(bench)} {where}", ours, peer, target)


def wallet_against_copy(bench: BenchMachine) -> Iterator[Result]:
    for where, place, rounds in places(bench):
        with large_file(bench, place) as plain:
            wallet, output = map(plain.with_name, ("wallet", "output"))
            rules = ["--require", "none", "--no-recovery"]
            bench.ok("wallet create", wallet, plain, *rules)
            copies = checking(bench, output, "cmp", output, plain)
            opens = checking(bench, output, *opening(bench, output, plain))
            script = 'cp --reflink=never "$0" "$1" && sync "$1"'
            *ours, peer = alternate(
                bench,
                rounds,
                Job(
                    "create", bench.words("wallet create", output, plain, *rules), opens
                ),
                Job("open", bench.words("wallet open", wallet, "-o", output), copies),
                Job("`cp` and `sync`", ["sh", "-c", script, plain, output], copies),
            )
        target = Target(1.0 if place == bench.memory else 1.1)
        for sample in ours:
            yield Pair(
                f"`wallet {sample.label}`, {size(bench)} {where}", sample, peer, target
            )


def opening(bench: BenchMachine, wallet: Path, plain: Path) -> list[Word]:
    """A command that succeeds if the wallet holds that file."""
    script = '"$0" wallet open --stream "$1" | cmp - "$2"'
    return ["bash", "-o", "pipefail", "-c", script, bench.program, wallet, plain]


def wallet_rewrite(bench: BenchMachine) -> Iterator[Result]:
    with large_file(bench, bench.memory) as plain:
        wallet, output, key = map(plain.with_name, ("wallet", "output", "recovery"))
        bench.ok(
            "wallet create", wallet, plain, "--require=none", "--recovery-out", key
        )
        opens = checking(bench, output, *opening(bench, output, plain))
        password = ("--backup-password-file", bench.passcode)
        rescues = checking(
            bench, output, bench.program, "wallet", "check", output, *password
        )
        restoring = (wallet, output, "--require=none", "--recovery-file", key)

        def still_opens(_: bytes) -> None:
            bench.tool(*opening(bench, wallet, plain))

        *ours, opened, created = alternate(
            bench,
            bench.sizes.slow_rounds,
            Job("rekey", bench.words("wallet rekey", wallet), still_opens),
            Job(
                "backup",
                bench.words("wallet backup", wallet, "-o", output, *password),
                rescues,
            ),
            Job("restore", bench.words("wallet restore", *restoring), opens),
            Job(
                "",
                bench.words("wallet open", wallet, "-o", output),
                checking(bench, output, "cmp", output, plain),
            ),
            Job(
                "",
                bench.words(
                    "wallet create --require=none --no-recovery", output, plain
                ),
                opens,
            ),
        )
    seconds = [sum(pair) for pair in zip(opened.seconds, created.seconds, strict=True)]
    both = Sample(
        "`open` plus `create`",
        seconds,
        (opened.commands or 0) + (created.commands or 0),
        created.kibibytes,
    )
    for sample in ours:
        yield Pair(
            f"`wallet {sample.label}`, {size(bench)} in memory",
            sample,
            both,
            Target(1.3),
        )


def sign_large(bench: BenchMachine) -> Iterator[Result]:
    with large_file(bench, bench.memory) as plain:
        hashing: list[Word] = ["openssl", "dgst", "-sha256", "-binary", plain]
        digest = bench.tool(*hashing)
        ours, peer = alternate(
            bench,
            bench.sizes.long_rounds,
            Job("", [bench.program, "sign", "-k", KEY, plain], signs(bench, digest)),
            Job("`openssl dgst -sha256`", hashing, equals(digest)),
        )
    yield Pair(f"`sign`, {size(bench)} in memory", ours, peer, Target(1.1))
