"""A cold signature under each access control, timed by hyperfine."""

import json
import shlex
import subprocess
from collections.abc import Iterator
from pathlib import Path

from bench_machine import PAYLOAD, BenchMachine
from checks import signs_lines
from harness.processes import Word
from programs import swift_helper
from report import Result, Single
from timing import Job, probe


def cold(bench: BenchMachine, label: str, rules: str, *secrets: Word) -> Single:
    name = f"key-{len(list(bench.folder.glob('key-*.pem')))}"
    password = secrets if "--password-file" in secrets else ()
    bench.make_key(name, *rules.split(), *password)
    message = PAYLOAD.rstrip()
    sign = ("sign", "-k", name, "--encoding", "base64", bench.write("line", message))
    words = [str(word) for word in (bench.program, *sign, *secrets)]

    # The first proof of a secret after a boot sends more commands than the rest.
    bench.ok(*sign, *secrets)
    once = signs_lines(bench, bench.folder / "line", name)
    sample = probe(bench, Job(f"Cold `sign`: {label}", words, once))

    runs, times = bench.sizes.short_rounds, bench.memory / "times.json"
    signatures = bench.tool(
        *("hyperfine", "--shell=none", "--style=none", "--output=inherit"),
        *(f"--runs={runs}", "--export-json", times, shlex.join(words)),
    )
    signs_lines(bench, bench.write("lines", PAYLOAD * runs), name)(signatures)
    sample.seconds = json.loads(times.read_text())["results"][0]["times"]
    return Single(sample)


def access(bench: BenchMachine) -> Iterator[Result]:
    passcode = ("--passcode-file", bench.passcode)
    password = ("--password-file", bench.write("password", b"bench password"))
    bench.ok("unlock", *passcode)
    yield cold(bench, "no rules", "")
    yield cold(bench, "PCR 7", "--pcrs 7")
    yield cold(bench, "a password", "--require password", *password)
    yield cold(bench, "after the first unlock", "--accessible after-first-unlock")
    yield cold(bench, "when unlocked", "--accessible when-unlocked")
    yield cold(bench, "the passcode", "--require passcode", *passcode)


def presence(bench: BenchMachine) -> Iterator[Result]:
    socket = Path(bench.variables["ENCLAVE_PRESENCE_SOCKET"])
    passcode = ("--passcode-file", bench.passcode)
    # It serves until its input ends.
    command: list[Word] = [swift_helper(), "presence", socket]
    with bench.server(command, socket, stdin=subprocess.PIPE):
        rule = "--require user-presence"
        yield cold(bench, "presence, by the passcode", rule, *passcode)
        yield cold(bench, "presence, by the system's prompt", rule)
        yield cold(bench, "a fingerprint", "--require biometry")
        yield cold(bench, "the current prints", "--require biometry-current-set")
