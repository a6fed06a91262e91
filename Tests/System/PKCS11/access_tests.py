"""Each access control through the module, and the result of each refusal. Scripts/test presence has the rest."""

import fcntl
import os
import signal
import termios
from concurrent.futures import ThreadPoolExecutor
from ctypes import byref, c_ulong, create_string_buffer

from authority import new_key
from cryptography.hazmat.primitives.asymmetric import ec
from cryptoki import refused
from harness.processes import private_agents, until
from harness.swtpm import Swtpm
from world import DIGEST, PASSCODE, point_of, verify, with_each_agent


def takes_only(world, secret):
    with refused("CKR_FUNCTION_CANCELED"):
        world.signs()
    spent = world.tpm.tries_spent()
    world.answer("a wrong one")
    with refused("CKR_PIN_INCORRECT"):
        world.signs()
    assert world.tpm.tries_spent() == spent + 1
    world.answer(secret)
    world.signs()
    session, peer = world.session, new_key()
    derived = session.derive(session.key("device"), point_of(peer.public_key()))
    shared = peer.exchange(ec.ECDH(), world.public["device"])
    assert session.get(derived, "CKA_VALUE") == shared
    assert len(world.prompts()) == 4


def make_passcode_key(world, rule="passcode"):
    world.set_passcode()
    return world.make_key(rules=f"--require {rule}")


@with_each_agent
def test_a_passcode_key_asks_at_each_use(world):
    make_passcode_key(world)
    takes_only(world, PASSCODE)


@with_each_agent
def test_a_password_key_asks_at_each_use(world):
    world.write("password", b"for this key")
    world.make_key(rules="--require password --password-file password")
    takes_only(world, "for this key")


@with_each_agent
def test_presence_with_no_service_takes_the_passcode(world):
    make_passcode_key(world, "user-presence")
    takes_only(world, PASSCODE)


@with_each_agent
def test_a_when_unlocked_key_follows_the_lock(world):
    world.set_passcode()
    world.make_key(rules="--accessible when-unlocked")
    world.signs()
    assert not world.prompts()
    world.ok("lock")
    with refused("CKR_FUNCTION_CANCELED"):
        world.signs()
    world.answer(PASSCODE)
    world.signs()
    world.signs()
    assert len(world.prompts()) == 2


@with_each_agent
def test_an_after_first_unlock_key_asks_once_after_a_reboot(world):
    world.set_passcode()
    world.make_key(rules="--accessible after-first-unlock")
    world.ok("lock")
    world.signs()
    assert not world.prompts()
    until(lambda: not world.tpm.loaded(), "the agent to let go")
    world.tpm.reboot()
    world.answer(PASSCODE)
    world.signs()
    world.signs()
    assert len(world.prompts()) == 1


@with_each_agent
def test_a_key_ends_with_its_pcr(world):
    world.make_key(rules="--pcrs 7")
    world.signs()
    world.tool(f"tpm2_pcrextend 7:sha256={DIGEST.hex()}")
    with refused("CKR_FUNCTION_REJECTED"):
        world.signs()


def test_a_pin_is_no_passcode_and_with_no_way_to_ask_nothing_is_signed(world):
    make_passcode_key(world)
    del world.variables["ENCLAVE_ASKPASS"]
    world.session.C_Login("CKU_USER", PASSCODE.encode(), len(PASSCODE))
    with refused("CKR_USER_NOT_LOGGED_IN"):
        world.signs()


def test_a_lockout_is_a_locked_pin(world):
    make_passcode_key(world)
    world.tool("tpm2_dictionarylockout -s -n 1 -t 1000 -l 1000")
    world.answer("a wrong one")
    world.run("sign -k device message")
    world.answer(PASSCODE)
    with refused("CKR_PIN_LOCKED"):
        world.signs()


def test_a_key_of_another_tpm_is_refused(world):
    world.make_key()
    (world / "other").mkdir()
    with Swtpm(world / "other") as other:
        world.variables["ENCLAVE_TPM"] = other.tcti
        with refused("CKR_TOKEN_NOT_RECOGNIZED"):
            world.signs()


def test_a_missing_tpm_fails_only_the_signature(world):
    world.make_key()
    world.tpm.kill()
    key = world.session.key("device")
    with refused("CKR_DEVICE_ERROR"):
        world.session.sign(key, DIGEST)


def test_asking_for_the_length_prompts_nobody(world):
    public, session = make_passcode_key(world), world.session
    session.start_signing(session.key("device"))
    length = c_ulong(0)
    session.C_Sign(DIGEST, 32, None, byref(length))
    assert length.value == 64
    with refused("CKR_BUFFER_TOO_SMALL"):
        session.C_Sign(DIGEST, 32, create_string_buffer(63), byref(c_ulong(63)))
    assert not world.prompts()
    world.answer(PASSCODE)
    verify(public, session.signature("C_Sign", DIGEST, 32))


def test_a_private_agent_takes_a_reuse_time(world):
    make_passcode_key(world)
    world.answer(PASSCODE)
    world.variables["ENCLAVE_REUSE"] = "5m"
    for _ in range(3):
        world.signs()
    assert len(world.prompts()) == 1


def test_a_private_agent_asks_on_the_hosts_terminal(world):
    make_passcode_key(world)
    keyboard, terminal = os.openpty()
    signal.signal(signal.SIGHUP, signal.SIG_IGN)
    fcntl.ioctl(terminal, termios.TIOCSCTTY, 0)
    signed = ThreadPoolExecutor().submit(world.signs)
    shown = b""
    while not shown.endswith(b": "):
        shown += os.read(keyboard, 4096)
    until(lambda: not termios.tcgetattr(terminal)[3] & termios.ECHO, "no echo")
    os.write(keyboard, PASSCODE.encode() + b"\n")
    signed.result()
    assert b"device" in shown and not world.prompts(), shown


def test_a_confined_agent_offers_only_its_keys(world):
    for name in ("device", "hidden"):
        world.make_key(name)
        world.certify(name)
    world.start_agent("-k", "device")
    assert set(world.session.labels()) == {b"device", b"device issuer 1"}
    assert world.session.find(CKA_LABEL=b"hidden") == []
    world.signs()
    assert not private_agents()
