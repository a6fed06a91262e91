"""After a kill at any TPM command the next command works, and nothing is left behind."""

import os
from pathlib import Path

from interruption import relay
from scenario import enclave, shell

shell("keys k; enclave encrypt -k k message -o box")


def kill_at_each_step(command):
    for step in range(1, 50):
        if not relay(command, step, "kill").returncode:
            break
        assert not Path("out").exists()
        assert enclave("decrypt", "-k", "k", "box") == b"hello\n"
        assert enclave("key", "list").count(b"\n") == 1
        shell("no_leftovers")
    assert 3 <= step - 1 < 20, (command, step)
    assert b".tmp" not in shell("ls -A . $ENCLAVE_HOME/keys")


kill_at_each_step("sign -k k message -o out")
os.remove("out")
kill_at_each_step("decrypt -k k box -o out")
os.remove("out")
kill_at_each_step("key create new")
