"""`enclave selftest`, which owners of real chips run and whose report they publish."""

import json
import signal

from accounts import alice, root
from guest import guest
from harness.machine import expect
from harness.swtpm import NV_INDICES, PERSISTENT

NV_DEFINE_SPACE = 0x12A


def stored():
    """It needs to store no parent, since this TPM has one."""
    files = set(alice.tool("find .local/share/enclave").splitlines())
    return guest.chip.handles(NV_INDICES), guest.chip.handles(PERSISTENT), files


def names_nothing(report):
    machine = root.tool("cat /etc/hostname /etc/machine-id").split()
    boot = root.tool("cat /proc/sys/kernel/random/boot_id").strip()
    for private in (*machine, boot, boot.replace("-", ""), alice.name, "/home/"):
        assert private not in report, f"'{private}' is in: {report}"


def test_it_passes_and_leaves_no_trace():
    root.ok("lockout reset --lockout-password-file lockout-password")
    before = stored()
    result = expect(alice.run("selftest"), 0, "TPM")
    assert "the kernel's resource manager" in result.stdout, result.stdout
    names_nothing(result.stdout)
    assert stored() == before
    assert guest.chip.tries_spent() == 0


def test_the_next_run_removes_what_a_killed_one_left():
    root.ok("lockout reset --lockout-password-file lockout-password")
    before = stored()
    with guest.chip.stalling(2, NV_DEFINE_SPACE) as wait_for_stall:
        killed = alice.start("selftest")
        wait_for_stall()
        killed.kill()
    expect(killed.finish(), -signal.SIGKILL)
    assert guest.chip.handles(NV_INDICES) != before[0], "The kill left no index."

    report = alice.ok("selftest --json")
    assert {step["result"] for step in json.loads(report)["steps"]} == {"ok"}, report
    names_nothing(report)
    assert stored() == before
    assert guest.chip.tries_spent() == 0
