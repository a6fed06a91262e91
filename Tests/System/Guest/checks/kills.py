"""kill -9 while a command is at the chip. Only the kernel can clean up then."""

import signal

from accounts import alice
from guest import guest
from harness.machine import expect
from harness.messages import code_of

SWAPS = {0x161, 0x162, 0x165}


def kill_at_each_command(line):
    """The kernel's own ContextLoad, ContextSave and FlushContext belong to the command that they surround."""
    loaded, tries = guest.chip.loaded(), guest.chip.tries_spent()
    commands = guest.chip.commands_during(lambda: alice.ok(line))
    steps = [n for n, sent in enumerate(commands, 1) if code_of(sent) not in SWAPS]
    held = set()
    for step in steps:
        with guest.chip.stalling(step) as wait_for_stall:
            program = alice.start(line)
            wait_for_stall()
            held.update(guest.chip.loaded())
            program.kill()
        expect(program.finish(), -signal.SIGKILL)
        assert guest.chip.loaded() == loaded, f"Command {step} left something loaded."
    assert held - set(loaded), "No kill came while something was loaded."
    assert guest.chip.tries_spent() <= tries


def test_a_killed_signer_leaves_nothing_in_the_tpm():
    alice.unlock()
    key = alice.key("guarded", "--require passcode")
    kill_at_each_command(f"sign -k {key} message --passcode-file passcode")
    alice.signs(key, "--passcode-file passcode")


def test_a_killed_decryption_leaves_the_home_unlocked():
    alice.unlock()
    key = alice.key("open", "--accessible when-unlocked")
    alice.ok(f"encrypt -k {key} message -o ciphertext --force")
    kill_at_each_command(f"decrypt -k {key} ciphertext")
    alice.signs(key)
