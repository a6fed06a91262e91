"""A program under `secret exec` starts as it would have without it, but for its secrets."""

import os
import resource
import shutil
import signal
import subprocess
from pathlib import Path

from scenario import enclave

EXEC = [shutil.which("enclave"), "secret", "exec", "TOKEN=s/a", "--"]
environment = os.environb | {b"RAW": b"\xff\xfe", b"\xe9": b"name", b"EMPTY": b""}
environment.pop(b"TSS2_LOG", None)


def store(value):
    name = ("--service", "s", "--account", "a")
    enclave("secret", "set", *name, "--allow-empty", input=value)


def be_unusual():
    for number in (signal.SIGPIPE, signal.SIGXFSZ, signal.SIGCHLD, signal.SIGQUIT):
        signal.signal(number, signal.SIG_IGN)
    signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGUSR1])
    os.umask(0o27)
    resource.setrlimit(resource.RLIMIT_NOFILE, (200, 300))
    os.dup2(1, 7)
    os.close(0)


def output(command, prepare=None):
    return subprocess.check_output(
        command, env=environment, preexec_fn=prepare, close_fds=False
    )


store(b"value\n")
# Signal 33 is glibc's own, which no program can ask it to ignore.
fields = r"/^(Umask|SigBlk)/p; s/^SigIgn.*(.{8})$/\1/p"
status = ["sed", "-nE", fields, "/proc/self/status"]
# The entries of /proc/self are root's while a process may not dump its core.
owner = ["stat", "-c", "%u", "/proc/self/status"]
for command in (status, owner, ["cat", "/proc/self/limits"], ["ls", "/proc/self/fd"]):
    for prepare in (None, be_unusual):
        assert output(EXEC + command, prepare) == output(command, prepare), command

assert output(EXEC + ["env", "-0"]) == output(["env", "-0"]) + b"TOKEN=value\0"
assert output(EXEC + ["printf", "%s|", b"\xff", "", "--json"]) == b"\xff||--json|"

Path("script").write_text('#!/bin/sh\necho "$0 $$"\nexit 42\n')
Path("script").chmod(0o700)
process = subprocess.Popen(EXEC + ["./script"], stdout=subprocess.PIPE)
assert process.communicate()[0] == b"./script %d\n" % process.pid
assert process.returncode == 42

for value, meant in ((b"", b""), (b"\xff \r\n", b"\xff "), (b"a\n\n", b"a\n")):
    store(value)
    assert output(EXEC + ["printenv", "TOKEN"]) == meant + b"\n"

store("value\r\n".encode("utf-16"))
result = subprocess.run(EXEC + ["true"], capture_output=True, check=False)
assert result.returncode == 125 and b"UTF-16" in result.stderr
