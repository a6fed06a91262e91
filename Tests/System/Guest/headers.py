"""Builds the sources on this machine, against the tpm2-tss and OpenSSL headers of the Debian 13 guest."""

import re
import shutil
import subprocess

from guest import KEPT
from harness import REPOSITORY
from harness.cases import Outcome

TREE = KEPT / "trixie/tree"
INCLUDE, SCRATCH = KEPT / "trixie/include", KEPT / "trixie/build"
THIS_MACHINES = re.compile(r"(?<!\S)/usr/\S*/(?:tss2|openssl)/\S+")


def copy_headers():
    """These alone, since the rest of the tree's belong to another libc. Their dates keep the build incremental."""
    shutil.rmtree(INCLUDE, ignore_errors=True)
    for folder in ("tss2", "openssl", "x86_64-linux-gnu/openssl"):
        source = TREE / "usr/include" / folder
        shutil.copytree(source, INCLUDE / source.name, dirs_exist_ok=True)


def version_of(package):
    text = (TREE / f"usr/lib/x86_64-linux-gnu/pkgconfig/{package}.pc").read_text()
    return re.search(r"^Version: (.*)", text, re.MULTILINE)[1]


def build():
    copy_headers()
    command = ["swift", "build", "--disable-index-store", "--package-path", REPOSITORY]
    command += ["--scratch-path", SCRATCH, "-Xcc", f"-I{INCLUDE}"]
    result = subprocess.run(command, capture_output=True, text=True, check=False)
    assert result.returncode == 0, (result.stdout + result.stderr)[-4000:]

    # The compilers list each header that they read.
    lists = {path: path.read_text() for path in SCRATCH.rglob("*.d")}
    for header in ("tss2/tss2_esys.h", "openssl/opensslv.h"):
        is_used = any(f"{INCLUDE}/{header}" in text for text in lists.values())
        assert is_used, f"Nothing read {INCLUDE}/{header}."
    for path, text in lists.items():
        stray = THIS_MACHINES.search(text)
        assert not stray, f"{path} names {stray[0]}."
    tss, openssl = version_of("tss2-esys"), version_of("libcrypto")
    return Outcome(note=f", with tpm2-tss {tss} and OpenSSL {openssl}")
