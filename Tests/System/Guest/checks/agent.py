"""The SSH agent under its packaged unit, while others use the TPM.

A TPM numbers each session that is saved. It refuses to save another once the oldest is a context gap behind, and the
kernel saves each session after each command. So a program that keeps a session stops everyone else's in the end.
"""

import struct
from contextlib import contextmanager

from accounts import alice, root
from guest import guest
from harness.cases import Outcome
from harness.machine import expect
from harness.messages import HEADER, code_of, message, receive
from harness.processes import connect, until
from harness.swtpm import FLUSH_CONTEXT

UNIT = "enclave-ssh-agent"
FLUSH_SAVED = "tpm2_flushcontext -s"
START_AUTH_SESSION, CONTEXT_LOAD, CONTEXT_SAVE = 0x176, 0x161, 0x162
CONTEXT_GAP_MAX, CONTEXT_GAP_ERROR = 0x114, 0x901
NULL, SHA256, NO_CIPHER = 0x40000007, 0x0B, 0x10


def save_sessions(times):
    """Saves and loads a session at the chip itself, which takes seconds where the guest would take many minutes.

    Gives the numbers that the TPM gave, which end early if it refuses because of the gap.
    """
    start = struct.pack(">IIH16xHBHH", NULL, NULL, 16, 0, 0, NO_CIPHER, SHA256)
    session = guest.chip.send(START_AUTH_SESSION, start)[:4]
    numbers = []

    def save_and_load(tpm):
        tpm.sendall(message(CONTEXT_SAVE, session))
        saved = receive(tpm)
        if code_of(saved) == CONTEXT_GAP_ERROR:
            return False
        context = saved[HEADER.size :]
        tpm.sendall(message(CONTEXT_LOAD, context))
        assert code_of(saved) == code_of(receive(tpm)) == 0
        numbers.append(int.from_bytes(context[:8]))
        return True

    # swtpm serves one connection at a time, and the guest's kernel must not wait long.
    for done in range(0, times, 256):
        with connect(guest.chip.socket) as tpm:
            if not all(save_and_load(tpm) for _ in range(min(256, times - done))):
                break
    guest.chip.send(FLUSH_CONTEXT, session)
    return numbers


def main_process():
    return alice.tool("systemctl --user show --value -p MainPID", UNIT).strip()


def with_agent(line, *words):
    socket = 'SSH_AUTH_SOCK="$XDG_RUNTIME_DIR/enclave-ssh-agent.sock"'
    return alice.execute(
        ["sh", "-c", f'{socket} exec "$@"', "-", *line.split(), *words]
    )


def ask_for_signature(key):
    """ssh-add checks the signature itself."""
    return with_agent("ssh-add -T", f"{key}.pub")


@contextmanager
def running_agent(*keys):
    """The same process has to serve from start to end."""
    for key in keys:
        alice.ok(f"key public {key} --format ssh -o {key}.pub --force")
    alice.tool("systemctl --user start", UNIT)
    try:
        until(lambda: with_agent("ssh-add -l").returncode == 0, "the agent")
        process = main_process()
        yield
        assert main_process() == process, "The agent was restarted."
    finally:
        alice.tool("systemctl --user stop", UNIT)


def plain_and_guarded_keys():
    alice.unlock()
    return alice.key("plain"), alice.key("open", "--accessible when-unlocked")


def test_the_packaged_unit_logs_in_over_ssh_until_the_lock():
    _, key = plain_and_guarded_keys()
    state = alice.execute(["systemctl", "--user", "is-enabled", UNIT]).stdout
    assert state == "disabled\n", state
    login = f"ssh -o IdentitiesOnly=yes -i {key}.pub localhost whoami"
    with running_agent(key):
        alice.shell(f"install -D -m 600 {key}.pub .ssh/authorized_keys")
        assert expect(with_agent(login)).stdout == "alice\n"
        alice.ok("lock")
        expect(with_agent(login), 255, "agent refused operation")


def test_it_outlives_the_context_gap():
    gap = guest.chip.read_property(CONTEXT_GAP_MAX)
    keys = plain_and_guarded_keys()
    with running_agent(*keys):
        for key in keys:
            expect(ask_for_signature(key))
        # It idles throughout, since a session that it used would get a new number.
        numbers = save_sessions(gap + 100)
        assert numbers[-1] - numbers[0] > gap, f"Refused after {len(numbers)} saves."
        for key in keys:
            expect(ask_for_signature(key))
    return Outcome(note=f", {len(numbers)} saves against a gap of {gap}")


def test_anothers_old_session_stops_ours_until_it_is_flushed():
    gap = guest.chip.read_property(CONTEXT_GAP_MAX)
    plain, guarded = plain_and_guarded_keys()
    tries = guest.chip.tries_spent()
    with running_agent(plain, guarded):
        alice.tool("tpm2_startauthsession --session forgotten")
        try:
            assert len(save_sessions(gap + 100)) <= gap, "The TPM never refused."
            # This takes no session.
            alice.signs(plain)
            expect(ask_for_signature(plain))
            alice.cannot_sign(guarded, 8, "0x0901", FLUSH_SAVED)
            assert "error 0x0901" in root.tool("dmesg")
            expect(ask_for_signature(guarded), 1, "agent refused operation")
        finally:
            alice.tool(FLUSH_SAVED)
        alice.signs(guarded)
        expect(ask_for_signature(guarded))
    assert guest.chip.tries_spent() <= tries
