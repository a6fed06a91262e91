"""How the module behaves inside someone else's process."""

import _ctypes
import json
import os
import shutil
import signal
import subprocess
import traceback
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

from access_tests import make_passcode_key
from authority import new_key
from cryptography.hazmat.primitives.asymmetric import ec
from cryptoki import refused
from harness.machine import expect
from harness.processes import private_agents, until
from harness.relay import intercepting
from interface_tests import PIECE
from world import (
    DIGEST,
    MESSAGE,
    PASSCODE,
    need_root,
    point_of,
    verify,
    with_each_agent,
)

LOAD, SIGN, FLUSH_CONTEXT = 0x157, 0x15D, 0x165

# It takes the place of `enclave`, notes what it was started with, and then becomes the real one.
RECORDER = """#!/usr/bin/python3 -I
import json, os, signal, sys
links = [f"/proc/self/fd/{{number}}" for number in range(200)]
facts = dict(
    descriptors=[os.readlink(link) for link in links if os.path.exists(link)],
    blocked=list(signal.pthread_sigmask(signal.SIG_BLOCK, [])),
    ignores_hangups=signal.getsignal(signal.SIGHUP) == signal.SIG_IGN,
    variables=dict(os.environ),
    group=os.getegid(),
)
with open({record!r}, "w") as record:
    json.dump(facts, record)
os.execve({program!r}, [{program!r}, *sys.argv[1:]], {variables!r})
"""


def module_beside_recorder(world):
    script = RECORDER.format(
        record=str(world / "record"),
        program=str(world.program),
        variables=dict(world.variables),
    )
    (world / "copy").mkdir()
    world.write("copy/enclave", script.encode()).chmod(0o755)
    return shutil.copy(world.module_path, world / "copy")


def in_child(work):
    """Gives a function that waits for the child, and demands its success."""
    child = os.fork()
    if child == 0:
        try:
            work()
        except BaseException:  # noqa: BLE001
            traceback.print_exc()
            os._exit(1)
        os._exit(0)

    def wait():
        assert os.waitpid(child, 0)[1] == 0

    return wait


def descriptors():
    """What each open descriptor leads to."""
    links = Path("/proc/self/fd").iterdir()
    return {int(link.name): os.readlink(link) for link in links if link.exists()}


def test_it_exports_one_function_and_links_only_libc(world):
    symbols = world.tool("nm --dynamic --defined-only", world.module_path).split()
    assert symbols[2::3] == [b"C_GetFunctionList"], symbols
    lines = world.tool("readelf --dynamic", world.module_path).splitlines()
    needed = [line.split()[-1] for line in lines if b"NEEDED" in line]
    assert needed == [b"[libc.so.6]"], needed


@with_each_agent
def test_the_tpm_is_left_alone_until_a_signature(world):
    public = world.make_key()
    world.certify()
    with intercepting(world.tpm.socket) as relay:
        session = world.session
        assert session.find(CKA_CLASS="CKO_DATA") == [] and not private_agents()
        assert len(session.labels()) == 4
        session.start_signing(session.key("device"), "CKM_ECDSA_SHA256")
        session.update(bytes(PIECE + 1))
        assert relay.exchanges == []
        verify(public, session.signature(), bytes(PIECE + 1))
        session.module.C_Finalize(None)
        until(lambda: len(relay.exchanges) >= 3 and not private_agents(), "the flush")
        assert [each.code for each in relay.exchanges] == [LOAD, SIGN, FLUSH_CONTEXT]


@with_each_agent
def test_children_sign_beside_their_parent(world):
    public, session = world.make_key(), world.session
    before = descriptors()
    key = session.key("device")

    def sign_many(session):
        for _ in range(20):
            message = os.urandom(9)
            verify(public, session.sign(key, message, "CKM_ECDSA_SHA256"), message)

    def go_on():
        assert descriptors() == before, "The child has its parent's connection."
        sign_many(session)

    def initialize_again():
        session.module.C_Initialize(None)
        sign_many(session.module.open())
        session.module.C_Finalize(None)

    # The parent's connection has the start of this message, so nothing that a child does may end it.
    unfinished = session.module.open()
    unfinished.start_signing(key, "CKM_ECDSA_SHA256")
    unfinished.update(bytes(PIECE + 1))
    children = [in_child(go_on), in_child(initialize_again)]
    sign_many(session)
    for wait in children:
        wait()
    verify(public, unfinished.signature(), bytes(PIECE + 1))


@with_each_agent
def test_threads_share_one_connection(world):
    public, module = world.make_key(), world.session.module

    def work(_):
        session = module.open()
        for length in (9, PIECE + 9) * 5:
            message, key = os.urandom(length), session.key("device")
            verify(public, session.sign(key, message, "CKM_ECDSA_SHA256"), message)
        session.C_CloseSession()

    with ThreadPoolExecutor(8) as pool:
        list(pool.map(work, range(8)))
    assert len(private_agents()) == (0 if world.is_resident else 1)


@with_each_agent
def test_a_prompt_holds_up_neither_a_search_nor_a_fork(world):
    public, session = make_passcode_key(world), world.session
    key = session.key("device")
    signature = world.hold_a_prompt(ThreadPoolExecutor(), key)
    assert session.key("device") == key
    in_child(lambda: session.key("device"))()
    world.answer(PASSCODE)
    (world / "hold").unlink()
    verify(public, signature.result())


@with_each_agent
def test_finalizing_withdraws_a_prompt(world):
    make_passcode_key(world)
    signature = world.hold_a_prompt(ThreadPoolExecutor(), world.session.key("device"))
    world.session.module.C_Finalize(None)
    with refused("CKR_CRYPTOKI_NOT_INITIALIZED"):
        signature.result()
    (askpass,) = world.prompts()
    until(lambda: not Path(f"/proc/{askpass}/cwd").exists(), "the prompt to go")
    until(lambda: not private_agents(), "the agent to end")


def test_dlclose_leaves_nothing_behind(world):
    world.make_key()
    before = descriptors()
    for finalizes in (True, False) * 2:
        module = world.load()
        world.signs(session=module.open())
        assert len(private_agents()) == 1
        if finalizes:
            module.C_Finalize(None)
        _ctypes.dlclose(module.library._handle)
        assert world.module_path.name not in Path("/proc/self/maps").read_text()
        assert descriptors() == before
        until(lambda: not private_agents(), "the agent to end")
        # A handler for fork that was still registered would now crash.
        in_child(lambda: None)()
    assert world.tpm.loaded() == []


def test_the_host_gets_no_child_and_no_signal(world):
    world.make_key()

    def host():
        signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGCHLD])
        world.signs()
        (agent,) = private_agents()
        os.kill(agent, signal.SIGKILL)
        until(lambda: not private_agents(), "the agent to end")
        # This writes to a socket whose reader has gone.
        world.signs()
        world.session.module.C_Finalize(None)
        until(lambda: not private_agents(), "the agent to end")
        assert signal.sigpending() == set()
        assert signal.pthread_sigmask(signal.SIG_BLOCK, []) == {signal.SIGCHLD}
        with suppress(ChildProcessError):
            clones_too = 0x40000000
            os.waitpid(-1, os.WNOHANG | clones_too)
            raise AssertionError("The host has a child.")

    in_child(host)()


def test_it_works_in_a_host_that_ignores_children_and_has_a_timer(world):
    world.make_key()

    def host():
        signal.signal(signal.SIGCHLD, signal.SIG_IGN)
        signal.signal(signal.SIGALRM, lambda *_: None)
        signal.setitimer(signal.ITIMER_REAL, 0.0005, 0.0005)
        for _ in range(20):
            world.signs()

    in_child(host)()


def test_a_daemon_may_close_and_reuse_every_descriptor(world):
    world.make_key()

    def daemon():
        before = descriptors()
        world.signs()
        (number,) = descriptors().keys() - before.keys()
        os.dup2(os.open("log", os.O_WRONLY | os.O_CREAT), number)
        os.close(0)
        os.close(1)
        world.signs()
        assert not {0, 1} & descriptors().keys()
        world.session.module.C_Finalize(None)
        os.write(number, b"the host's")

    in_child(daemon)()
    assert (world / "log").read_bytes() == b"the host's"


def test_a_private_agent_inherits_the_variables_and_nothing_else(world):
    world.make_key()
    path = os.path.relpath(module_beside_recorder(world))
    os.set_inheritable(os.open("message", os.O_RDONLY), True)
    signal.signal(signal.SIGHUP, signal.SIG_IGN)
    signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGTERM])
    session = world.load(path).open()
    os.chdir("/")
    world.signs(session=session)
    facts = json.loads((world / "record").read_text())
    socket, *others = facts["descriptors"]
    assert socket.startswith("socket:") and others == [os.devnull] * 2, facts
    assert not facts["blocked"] and not facts["ignores_hangups"], facts
    assert facts["variables"].items() >= world.variables.items()


def test_a_set_id_host_passes_on_neither_variables_nor_rights(world):
    need_root()
    public, signer = world.make_key(), world.compile_signer()
    os.chown(signer, -1, 65534)
    signer.chmod(0o2755)
    command = [signer, module_beside_recorder(world), "device"]
    result = world.execute(command, DIGEST, ENCLAVE_AGENT=str(world / "absent"))
    verify(public, expect(result).stdout)
    facts = json.loads((world / "record").read_text())
    assert facts["variables"].keys() <= {"PATH", "LC_CTYPE"}, facts
    assert facts["variables"]["PATH"] == "/usr/bin:/bin"
    assert facts["group"] == os.getgid()


def test_a_dead_agent_is_an_error_and_a_restarted_one_is_found(world):
    public = world.make_key()
    world.start_agent()
    session, key = world.session, world.session.key("device")
    short, long = session.module.open(), session.module.open()
    for each, message in ((short, MESSAGE), (long, bytes(PIECE + 1))):
        each.start_signing(key, "CKM_ECDSA_SHA256")
        each.update(message)
    world.agent.stop()
    with refused("CKR_DEVICE_ERROR"):
        session.find()
    with refused("CKR_DEVICE_ERROR"):
        session.sign(key, DIGEST)
    assert not private_agents()
    world.agent.start()
    verify(public, short.signature())
    with refused("CKR_DEVICE_ERROR"):
        long.signature()
    world.agent.stop()
    world.agent.start()
    verify(public, session.sign(key, DIGEST))


def test_a_private_agent_that_cannot_start_is_an_error(world):
    session = world.load(module_beside_recorder(world)).open()
    for program in (b"#!/bin/sh\necho no; echo no >&2; exit 1\n", b"not a program"):
        world.write("copy/enclave", program)
        with refused("CKR_DEVICE_ERROR"):
            session.find()
    world.variables["ENCLAVE_AGENT"] = str(world / ("x" * 200))
    with refused("CKR_DEVICE_ERROR"):
        session.find()


def dump_memory(path):
    """Another program does the copying, so that it leaves nothing in this one's memory."""
    with open("/proc/self/mem", "rb") as memory, path.open("wb") as dump:
        for line in Path("/proc/self/maps").read_text().splitlines():
            span, rights, *_ = line.split()
            start, end = (int(address, 16) for address in span.split("-"))
            if rights.startswith("rw"):
                os.lseek(memory.fileno(), start, os.SEEK_SET)
                copy = ["head", "-c", str(end - start)]
                subprocess.run(copy, stdin=memory, stdout=dump, check=True)


def test_a_derived_secret_is_wiped(world):
    public, session = world.make_key(), world.session
    key, other = session.key("device"), session.module.open()
    peers = {name: new_key() for name in ("destroyed", "closed", "kept")}
    points = {name: point_of(peer.public_key()) for name, peer in peers.items()}
    session.derive(key, points["kept"])
    other.derive(key, points["closed"])
    session.C_DestroyObject(session.derive(key, points["destroyed"]))
    other.C_CloseSession()
    dump_memory(world / "open")
    in_child(lambda: dump_memory(world / "child"))()
    session.module.C_Finalize(None)
    dump_memory(world / "finalized")

    # Only now does this process work them out. malloc itself overwrites the start of what is freed.
    ends = {name: peer.exchange(ec.ECDH(), public)[16:] for name, peer in peers.items()}
    for name, expected in (("open", ["kept"]), ("child", []), ("finalized", [])):
        dump = (world / name).read_bytes()
        assert [secret for secret, end in ends.items() if end in dump] == expected, name
