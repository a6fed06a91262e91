"""Keys, passcodes and the TPM's address."""

from pathlib import Path

from table import case
from trial import ENDLESS, file
from vault_files import PASSPHRASE, add_record


@case("A key's name")
def name(trial):
    trial.argument(lambda n: f"key create {'a' * n}")


@case("A key file, or `passcode.pem`")
def key_file(trial):
    key = Path("home/keys/k.pem").read_bytes()
    trial.refuses("key adopt other -", ENDLESS)
    trial.ok("passcode set --passcode-file -", data=b"passcode")
    record = Path("home/passcode.pem").read_bytes()
    for size, run in ((trial.limit + 1, trial.refuses), (trial.limit, trial.accepts)):
        file("home/keys/k.pem", key.rjust(size, b"\n"))
        run("sign -k k")
        file("home/passcode.pem", record.ljust(size, b"\n"))
        run("unlock --passcode-file -", b"passcode")


@case("A PCR's number")
def pcr(trial):
    trial.argument(lambda n: f"key create bound --pcrs {n}")


@case("A file of a passcode, password, passphrase or recovery key")
def secret_file(trial):
    # Marks in the wrong order are the most work for Unicode's normalisation.
    count = 16_000 if trial.heavy() else 1000
    marks = ("a" + "\u0301" * count + "\u0323" * count).encode()
    trial.input("passcode set --passcode-file -", marks.ljust)
    trial.input("key create p --require password --password-file -", marks.ljust)
    add_record()
    trial.refuses("vault list vault --passphrase-file -", ENDLESS)
    trial.ok(
        "wallet create wallet --require none --recovery-out recovery", data=b"seed"
    )
    recovery = Path("recovery").read_bytes()
    trial.input("wallet check wallet --recovery-file -", recovery.ljust)


@case("An answer at a prompt")
def answer(trial):
    def askpass(script):
        file("askpass", f"#!/bin/sh\n{script}".encode()).chmod(0o700)
        return "key create p --require password"

    trial.variables["ENCLAVE_ASKPASS"] = str(trial / "askpass")
    trial.refuses(askpass("exec cat /dev/zero"))
    trial.argument(lambda n: askpass(f"echo {'a' * n}"))


@case("An unlock, or a vault's auto-lock time")
def unlock_time(trial):
    add_record()
    trial.ok("passcode set --passcode-file -", data=b"passcode")
    remember = f"vault remember vault {PASSPHRASE} --require none --auto-lock"
    for line in ("unlock --passcode-file - --for", remember):
        trial.accepts(f"{line} {trial.limit}d", b"passcode")
        trial.refuses(f"{line} {trial.limit}d1s", b"passcode")


@case("A TPM's address")
def address(trial):
    """No library takes an address that long, so it is given to a command that only checks it."""
    kind, path = trial.variables["ENCLAVE_TPM"].split("=")
    trial.argument(
        lambda n: f"key list --tpm {kind}={path.rjust(n - len(kind) - 1, '/')}"
    )


@case("The certificates of a key")
def chain_length(trial):
    file("request", trial.ok("csr -k k --subject /CN=k"))
    trial.tool(
        "openssl req -x509 -newkey ed25519 -nodes -keyout ca.key -subj /CN=ca -out ca"
    )
    issuing = "openssl x509 -req -in request -CA ca -CAkey ca.key -set_serial"
    chain = [trial.tool(f"{issuing} {number}") for number in range(1, trial.limit + 2)]
    trial.refuses("key certificate k -", b"".join(chain))
    trial.accepts("key certificate k -", b"".join(chain[:-1]))


@case("A key's earlier keys")
def earlier_keys(trial):
    for _ in range(trial.limit):
        trial.accepts("key rotate k")
    trial.refuses("key rotate k")


@case("An import request, a wrapped key, or a file of boot signatures")
def travelling_files(trial):
    trial.tool("openssl genpkey -algorithm EC -pkeyopt group:P-256 -out group.key")
    request = trial.ok("key import-request")
    wrapped = trial.input("key wrap --private-key group.key --request -", request.ljust)
    trial.input("key import group -", wrapped.ljust)
    trial.input("boot sign -k k --pcrs 7 --add-to -", b"{}".ljust)
