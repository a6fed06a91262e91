"""A crash leaves no core, though a program that we start can be dumped."""

import os
import resource
import signal
import subprocess
import sys

from scenario import enclave, shell

shell("keys k")
resource.setrlimit(
    resource.RLIMIT_CORE, (resource.getrlimit(resource.RLIMIT_CORE)[1],) * 2
)
signer = subprocess.Popen(
    ["enclave", "sign", "-k", "k", "--lines"],
    stdin=subprocess.PIPE,
    stdout=subprocess.PIPE,
    bufsize=0,
)
signer.stdin.write(b"line\n")
signer.stdout.readline()
signer.send_signal(signal.SIGXCPU)
status = os.waitpid(signer.pid, 0)[1]
assert os.WTERMSIG(status) == signal.SIGXCPU and not os.WCOREDUMP(status)
get_dumpable = "import ctypes; print(ctypes.CDLL(None).prctl(3))"
assert enclave("simulator", "exec", sys.executable, "-c", get_dumpable) == b"1\n"
