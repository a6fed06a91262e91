"""No signal leaves a draft behind, even where a draft needs a name."""

import os
import signal
import subprocess
import time
from pathlib import Path
from signal import Signals

from scenario import enclave, shell

shell("keys k; build_preload named_drafts; build_preload interrupter")
words = b"SEED WORDS\n" * 200_000
enclave("wallet", "create", "w", "--no-recovery", "--require", "none", input=words)
wallet, out = Path("w").read_bytes(), Path("out")
out.mkdir()


def wait_until(condition):
    while not condition():
        time.sleep(0.01)


def holds_plaintext():
    return any(b"SEED WORDS" in file.read_bytes() for file in out.iterdir())


def half_opened(*launcher):
    """A `wallet open` that has written plaintext, and waits for the rest of its input."""
    process = subprocess.Popen(
        ["env", "--default-signal", "LD_PRELOAD=./named_drafts.so", *launcher]
        + ["enclave", "wallet", "open", "-", "-o", "out/plain"],
        stdin=subprocess.PIPE,
        stdout=subprocess.DEVNULL,
        start_new_session=True,
    )
    process.stdin.write(wallet[:-1000])
    process.stdin.flush()
    wait_until(holds_plaintext)
    return process


names = "HUP INT QUIT ILL TRAP ABRT BUS FPE USR1 SEGV USR2 ALRM TERM STKFLT XCPU VTALRM PROF IO PWR SYS RTMIN RTMAX"
for number in (Signals["SIG" + name] for name in names.split()):
    process = half_opened()
    process.send_signal(number)
    assert process.wait() == -number, number
    assert not os.listdir(out), number

# No handler runs here, so the draft goes only after the process has.
process = half_opened()
os.killpg(process.pid, signal.SIGKILL)
process.wait()
wait_until(lambda: not os.listdir(out))

# What is ignored, or ends no process, costs no output.
process = half_opened("nohup")
for number in (signal.SIGHUP, signal.SIGWINCH, signal.SIGPIPE, signal.SIGCONT):
    process.send_signal(number)
process.communicate(wallet[-1000:])
assert process.returncode == 0 and os.listdir(out) == ["plain"]
assert (out / "plain").read_bytes() == words

# With or without O_TMPFILE, a draft has a name just before it replaces a file.
enclave("encrypt", "-k", "k", "message", "-o", "sealed")
for preload, content in (
    ("./named_drafts.so ./interrupter.so", words),
    ("./interrupter.so", b"hello\n"),
):
    command = ["enclave", "decrypt", "-k", "k", "sealed", "-o", "out/plain", "--force"]
    status = subprocess.call(command, env=os.environ | {"LD_PRELOAD": preload})
    assert status == -signal.SIGTERM and os.listdir(out) == ["plain"]
    assert (out / "plain").read_bytes() == content
