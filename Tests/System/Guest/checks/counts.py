"""How many commands reach the chip. Round each of ours, the kernel loads and saves all that we hold."""

from accounts import MESSAGE, alice, root
from guest import SUITE, guest
from harness.cases import Outcome

# docs/reference/performance.md gives these.
MOST = {
    "sign": 7,
    "decrypt": 14,
    "sign when-unlocked": 30,
    "sign passcode": 37,
    "decrypt when-unlocked": 30,
    "a line": 4,
    "a line when-unlocked": 39,
}


def count(action):
    return len(guest.chip.commands_during(action))


def count_cold_operations(user):
    user.unlock()
    plain = user.key("plain")
    unlocked = user.key("open", "--accessible when-unlocked")
    guarded = user.key("guarded", "--require passcode")

    def decrypting(key):
        ciphertext = user.ok(f"encrypt -k {key} message")
        return count(
            lambda: demand_message(user.ok(f"decrypt -k {key}", data=ciphertext))
        )

    def a_line(key):
        line = f"sign -k {key} --lines"
        one = count(lambda: user.ok(line, data="line\n"))
        return (count(lambda: user.ok(line, data="line\n" * 5)) - one) / 4

    return {
        "sign": count(lambda: user.signs(plain)),
        "decrypt": decrypting(plain),
        "sign when-unlocked": count(lambda: user.signs(unlocked)),
        "sign passcode": count(lambda: user.signs(guarded, "--passcode-file passcode")),
        "decrypt when-unlocked": decrypting(unlocked),
        "a line": a_line(plain),
        "a line when-unlocked": a_line(unlocked),
    }


def count_release_1():
    home = "--home=release-1"
    user = alice.using(f"{SUITE}/release-1/usr/bin/enclave", home)
    user.public_keys = {}
    user.set_passcode()
    return count_cold_operations(user)


def count_peers():
    key = alice.key("plain")
    signing = "env TPM2OPENSSL_TCTI=device:/dev/tpmrm0 openssl pkeyutl -sign -rawin"
    signing += " -provider tpm2 -provider default -propquery ?provider=tpm2"
    signing += " -digest sha256 -in message -inkey"
    command = [*signing.split(), alice.report("key show", key)["file"]]
    creds = "systemd-creds --name=counted"
    root.tool(f"{creds} --with-key=tpm2 --tpm2-pcrs=7 encrypt - counted", data=MESSAGE)
    return {
        "tpm2-openssl sign": count(lambda: alice.signed(key, alice.execute(command))),
        "systemd-creds decrypt": count(
            lambda: demand_message(root.tool(f"{creds} decrypt counted -"))
        ),
    }


def demand_message(plaintext):
    assert plaintext == MESSAGE, plaintext


def test_cold_operations_stay_within_their_bounds():
    ours, released, peers = (
        count_cold_operations(alice),
        count_release_1(),
        count_peers(),
    )
    table = f"\n  {'At the chip':<22} Now  Release 1"
    for name in ours:
        table += f"\n  {name:<22} {ours[name]:3g} {released[name]:10g}"
    for name in peers:
        table += f"\n  {name:<22} {peers[name]:3g}"
    for name, most in MOST.items():
        assert 0 < ours[name] <= most, f"{name} may take {most}.{table}"
    return Outcome(note=table)
