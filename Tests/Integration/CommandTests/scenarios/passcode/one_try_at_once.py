"""Processes that carry one wrong passcode at once spend one try. A later one is a new guess."""

import os
import subprocess
from pathlib import Path

from scenario import shell

shell("with_passcode; tpm2_dictionarylockout -s -n 32 -t 1000 -l 0")
lock = os.environ["ENCLAVE_TPM"].partition("path=")[2] + ".lock"
command = ["enclave", "sign", "-k", "each", "message", "--passcode-file", "wrong"]
holder = subprocess.Popen(
    ["flock", lock, "sh", "-c", "echo; read -r _"],
    stdin=subprocess.PIPE,
    stdout=subprocess.PIPE,
)
holder.stdout.readline()
others = [
    ["enclave", "unlock", "--passcode-file", "wrong"],
    [
        "enclave",
        "passcode",
        "change",
        "--passcode-file",
        "wrong",
        "--new-passcode-file",
        "new",
    ],
]
signers = [
    subprocess.Popen([*words, "--timeout", "1h"], stderr=subprocess.PIPE)
    for words in [command] * 4 + others * 2
]
# Each announces on the TPM's lock that it is waiting, by when it has its passcode.
inode = f":{os.stat(lock).st_ino} "
shell(
    f"""waiting() {{ test "$(grep OFDLCK /proc/locks | grep -c '{inode}')" -ge 8; }}; eventually waiting"""
)
holder.communicate(b"\n")
for signer in signers:
    assert b"31 tries are left" in signer.communicate()[1] and signer.returncode == 5
assert shell("tpm_property LOCKOUT_COUNTER") == b"1\n"
shell("refuses 5 '30 tries are left' -- " + " ".join(command))
shell("enclave sign -k each message --passcode-file right")
kept = Path(os.environ["ENCLAVE_RUNTIME_DIR"]).glob("guesses-*.token")
assert [b"barley" in file.read_bytes() for file in kept] == [False]
