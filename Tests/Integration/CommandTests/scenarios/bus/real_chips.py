"""Answers that chips give and swtpm does not: a root key that salts no session, busy NV memory, and a cloud's name."""

import json

from bus import START_SESSION, relay, run
from harness.messages import message
from harness.relay import instead
from scenario import shell

NV_UNAVAILABLE, BAD_SALT = message(0x923), message(0x2C4)
NV_CHANGE_AUTH, GET_CAPABILITY = 0x13B, 0x17A
shell(
    "tpm2_createprimary -Q -G rsa2048:aes128cfb -c p -a 'fixedtpm|fixedparent|sensitivedataorigin|userwithauth|restricted|decrypt|noda'"
    "; tpm2_evictcontrol -Q -c p 0x81000001; tpm2_flushcontext -t; echo sesame >right"
)


def refusing(handle):
    return lambda item: (
        BAD_SALT if item.command[10:14].hex() == handle else item.forward()
    )


with relay(refusing("81000001"), START_SESSION):
    for line in (
        "key create plain",
        "passcode set --passcode-file right",
        "key create each --require passcode",
        "key create later",
        "sign -k each message --passcode-file right",
    ):
        assert (result := run(line)).returncode == 0, result
shell("for k in plain each later; do enclave key show $k | has 0x81000002; done")

# Once the home has recorded a parent, that answer moves it nowhere.
with relay(refusing("81000002"), START_SESSION):
    result = run("key create moved --require passcode")
assert result.returncode == 8 and b"parent" in result.stderr, result
assert len(shell("tpm2_getcap handles-persistent").splitlines()) == 2

with relay(instead(NV_UNAVAILABLE), NV_CHANGE_AUTH, times=2) as bus:
    assert run("unlock --passcode-file right").returncode == 0 and bus.has_struck


def naming(maker, model):
    words = maker.ljust(4, b"\0") + model.ljust(16, b"\0")

    def action(item):
        answer = bytearray(item.forward())
        if item.command[10:18].hex() == "0000000600000105":
            for place in range(5):
                start = 23 + 8 * place
                answer[start : start + 4] = words[4 * place : 4 * place + 4]
        return bytes(answer)

    return action


for maker, model, is_virtual in (
    (b"GOOG", b"vTPM", True),
    (b"AMZN", b"NitroTPMv1.0", True),
    (b"MSFT", b"IoT Software TPM", True),
    (b"MSFT", b"Pluton.TPM.A", False),
    (b"IFX", b"SLB9670", False),
):
    with relay(naming(maker, model), GET_CAPABILITY):
        report, text = json.loads(run("status --json").stdout), run("status").stdout
    assert (report["manufacturer"], report["virtual"]) == (maker.decode(), is_virtual)
    assert (b"virtual" in text) == is_virtual
