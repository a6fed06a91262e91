"""Each input that a user can make long, at one size and at a tenth of it."""

import json
import shutil
from collections.abc import Callable, Iterator
from datetime import UTC, datetime

from bench_machine import KEY, PAYLOAD, BenchMachine
from checks import Check, equals
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec
from harness import require
from report import Pair, Result, Target
from timing import Job, alternate


def counts(member: str, count: int) -> Check:
    """The output is JSON, with that many in one of its lists."""
    return lambda output: require(
        len(json.loads(output)[member]) == count, f"The count of {member} is wrong."
    )


def dotenv(bench: BenchMachine, count: int) -> Job:
    home = bench.memory / f"dotenv-{count}"
    file = bench.write(
        f"env-{count}", b"".join(b"V%d=value\n" % n for n in range(count))
    )

    def check(_: bytes) -> None:
        listed = bench.ok("--home", home, "secret", "list").splitlines()
        require(len(listed) == count, "Not every variable was imported.")
        shutil.rmtree(home)

    words = ("--home", home, "secret", "import", "--dotenv", file, "--service", "s")
    return Job("", (bench.program, *words), check)


def git_request(bench: BenchMachine, count: int) -> Job:
    start = b"protocol=https\nhost=growth.example\n"
    bench.ok("credential git store", data=start + b"username=u\npassword=p\n")
    file = bench.write(
        f"git-{count}", start + b"".join(b"k%d=v\n" % n for n in range(count))
    )
    return Job(
        "",
        (bench.program, "credential", "git", "get"),
        equals(b"username=u\npassword=p\n"),
        file,
    )


def boot_signatures(bench: BenchMachine, count: int) -> Job:
    signing = ("boot", "sign", "-k", KEY, "--pcrs", "7")
    [entry] = json.loads(bench.ok(*signing))["sha256"]
    entries = [entry | {"pol": f"{number:064x}"} for number in range(count)]
    file = bench.write(f"signatures-{count}", json.dumps({"sha256": entries}).encode())
    return Job(
        "", (bench.program, *signing, "--add-to", file), counts("sha256", count + 1)
    )


def earlier_keys(bench: BenchMachine, count: int) -> Job:
    name = f"rotated-{count}"
    bench.make_key(name)
    oldest = bench.write(f"{name}.ecies", bench.ok("encrypt -k", name, bench.payload))
    for _ in range(count):
        bench.ok("key rotate", name)
    return Job("", (bench.program, "decrypt", "-k", name, oldest), equals(PAYLOAD))


def revocations(bench: BenchMachine, count: int) -> Job:
    now, name = datetime.now(UTC), x509.Name.from_rfc4514_string("CN=another maker")
    entries = [
        x509.RevokedCertificateBuilder(n + 1, now, []).build() for n in range(count)
    ]
    draft = x509.CertificateRevocationListBuilder(name, now, now, [], entries)
    signed = draft.sign(ec.generate_private_key(ec.SECP256R1()), hashes.SHA256())
    file = bench.write(f"crl-{count}", signed.public_bytes(serialization.Encoding.PEM))
    request = bench.write("growth-request", bench.ok("enroll request -k", KEY))
    words = (
        "verifier",
        "challenge",
        "--db",
        bench.memory / "growth",
        "--account",
        "a",
        "--roots",
        bench.roots,
        "--crl",
        file,
        request,
    )
    return Job(
        "",
        (bench.program, *words),
        lambda output: require("credential" in json.loads(output), "No challenge."),
    )


def registry_copy(bench: BenchMachine, count: int) -> Job:
    old, new = (bench.memory / f"{name}-{count}" for name in ("tokens", "copy"))
    modhex = str.maketrans("0123456789abcdef", "cbdefghijklnrtuv")
    rows = (
        f"{n + 1},{f'{n:012x}'.translate(modhex)},{n:012x},{n + 1:032x}\n"
        for n in range(count)
    )
    bench.ok("verifier add-token --account a --db", old, data="".join(rows).encode())

    def check(_: bytes) -> None:
        counts("tokens", count)(bench.ok("verifier list --json --db", new))
        new.unlink()

    return Job("", (bench.program, "verifier", "copy", "--db", old, "--to", new), check)


INPUTS: list[tuple[str, str, int, Callable[[BenchMachine, int], Job]]] = [
    ("secret import --dotenv", "variables", 2_000, dotenv),
    ("credential git get", "lines", 50_000, git_request),
    ("boot sign --add-to", "signatures", 2_000, boot_signatures),
    ("decrypt", "earlier keys", 60, earlier_keys),
    ("verifier challenge --crl", "revocations", 100_000, revocations),
    ("verifier copy", "tokens", 10_000, registry_copy),
]


def growth(bench: BenchMachine) -> Iterator[Result]:
    for work, noun, count, job in INPUTS:
        large, small = alternate(
            bench, bench.sizes.slow_rounds, job(bench, count), job(bench, count // 10)
        )
        small.label = f"{count // 10:,} {noun}"
        yield Pair(f"`{work}`, {count:,} {noun}", large, small, Target(12))
