"""Wallets, backups and the age plugin."""

import filecmp
import hashlib
from pathlib import Path

from age_files import (
    PASSWORD,
    VERSION,
    age_file,
    header,
    password_stanza,
    recovery_stanza,
)
from cryptography.hazmat.primitives.ciphers.aead import ChaCha20Poly1305
from harness.machine import program
from table import case
from trial import file, zeros

CREATE = "wallet create wallet --require none --force"
CHECK = "wallet check - --recovery-file recovery"
WRAP, DONE = "--age-plugin=recipient-v1", b"-> done\n\n"


def rescuing_stanza(trial):
    trial.ok(f"{CREATE} --armor --recovery-out recovery", data=b"seed")
    return recovery_stanza("recovery")


@case("A wallet's contents")
def contents(trial):
    large = zeros(1 << 30 if trial.heavy() else 3 * trial.row.memory // 2)
    trial.streams(f"{CREATE} --recovery-out recovery", large)
    trial.streams("wallet open wallet -o opened")
    assert filecmp.cmp(large, "opened", shallow=False)
    trial.streams("wallet open wallet --stream -o /dev/null")
    trial.accepts(CHECK, Path("wallet"))
    if trial.heavy():
        trial.accepts("wallet update wallet", large)
        trial.accepts("wallet rekey wallet --armor")
        restore = "wallet restore wallet wallet --force --require none"
        trial.accepts(f"{restore} --recovery-file recovery")


@case("`wallet open` to a pipe or terminal, without `--stream`")
def held_contents(trial):
    def opening(length):
        trial.ok(f"{CREATE} --no-recovery", data=zeros(length))
        return "wallet open wallet"

    assert trial.argument(opening) == bytes(trial.limit)


@case("An age header")
def header_length(trial):
    ours = rescuing_stanza(trial)

    def padded(length):
        room = length - len(header(ours + b"-> a\n\n"))
        return age_file(
            b"-> a" + b"a" * (room % 2) + b" a" * (room // 2) + b"\n\n" + ours
        )

    trial.input(CHECK, padded)
    trial.refuses_endless(CHECK, VERSION + b"\n-> a\n", "A" * 64)


@case("The stanzas of an age header")
def stanzas(trial):
    ours = rescuing_stanza(trial)
    another = ours[:-5] + (b"AAAA\n" if ours[-5:] != b"AAAA\n" else b"BBBA\n")
    trial.input(CHECK, lambda n: age_file(another * (n - 1) + ours))
    trial.refuses_endless(CHECK, VERSION + b"\n", "-> a\n")


@case("White space before or after age's armor")
def white_space(trial):
    rescuing_stanza(trial)
    armor = Path("wallet").read_bytes().strip()
    trial.input(CHECK, lambda n: b"\n" * n + armor)
    trial.input(CHECK, lambda n: armor + b"\n" * n)
    trial.refuses_endless(CHECK, b"", " ")
    trial.refuses_endless(CHECK, armor, " ")


@case("The scrypt work factor of a backup or export")
def work_factor(trial):
    past = age_file(password_stanza(trial.limit + 1, can_open=False))
    trial.refuses(f"wallet check {past} {PASSWORD}")
    trial.refuses(f"secret import {past} {PASSWORD}")
    if trial.heavy():
        trial.accepts(
            f"wallet check {age_file(password_stanza(trial.limit))} {PASSWORD}"
        )


@case("A VivoPay backup")
def vivopay(trial):
    password, nonce = file("password", b"six words").read_bytes(), bytes(range(12))
    cipher = ChaCha20Poly1305(hashlib.sha256(password).hexdigest()[:32].encode())
    trial.input(
        f"wallet check - --from vivopay {PASSWORD}",
        lambda n: nonce + cipher.encrypt(nonce, bytes(n - 28), None),
    )


def use_plugin(trial):
    recipient = trial.ok("key public k --format age").strip()
    trial.program = program("age-plugin-enclave")
    return b"-> add-recipient %s\n\n" % recipient


@case("What age sends to the plugin")
def plugin_input(trial):
    use_plugin(trial)
    end = b"\n\n" + DONE
    trial.input(
        WRAP, lambda n: (b"-> grease" + b" a" * n)[: n - len(end) - 1] + b"a" + end
    )


@case("The plugin's commands")
def plugin_commands(trial):
    use_plugin(trial)
    trial.input(WRAP, lambda n: b"-> grease\n\n" * n + DONE)
    trial.refuses_endless(WRAP, b"", "-> grease\n")


@case("The plugin's recipients and identities")
def plugin_keys(trial):
    recipient, file_key = use_plugin(trial), b"-> wrap-file-key\n" + b"A" * 22 + b"\n"
    said = trial.input(
        WRAP, lambda n: recipient * n + file_key + DONE + b"-> ok\n\n" * n
    )
    assert said.count(b"-> recipient-stanza") == trial.limit


@case("A wallet's ways of rescue")
def ways_of_rescue(trial):
    flags = []
    for _ in range(trial.limit + 1):
        recipient = trial.tool("age-keygen -y", data=trial.tool("age-keygen"))
        flags.append(f"--recovery-recipient {recipient.decode().strip()}")
    trial.argument(lambda count: " ".join([CREATE, *flags[:count]]), b"seed")
