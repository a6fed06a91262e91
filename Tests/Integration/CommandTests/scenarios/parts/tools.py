"""Drives the TPM with tpm2-tools alone, from the files that the command wrote."""

import base64
import hashlib
import subprocess
from pathlib import Path

from scenario import shell


def blocks(path):
    return [
        base64.b64decode(part) for part in Path(path).read_text().split("-----")[2::4]
    ]


def fields(record):
    """Of a record that has a version before them and a checksum after."""
    rest, found = record[1:-32], {}
    while rest:
        end = 3 + int.from_bytes(rest[1:3])
        found[rest[0]], rest = rest[3:end], rest[end:]
    return found


def write_record(path, label, found):
    body = b"\1" + b"".join(
        bytes([tag]) + len(found[tag]).to_bytes(2) + found[tag] for tag in sorted(found)
    )
    text = base64.encodebytes(body + hashlib.sha256(body).digest()).decode()
    Path(path).write_text(f"-----BEGIN {label}-----\n{text}-----END {label}-----\n")


def areas(path):
    """A key file's public and private areas."""
    listing = subprocess.check_output(["openssl", "asn1parse", "-in", path], text=True)
    return [
        bytes.fromhex(line.split(":")[-1])
        for line in listing.splitlines()
        if "OCTET STRING" in line
    ][:2]


def tools(*lines):
    """There is no resource manager, so each tool's objects are flushed after it."""
    for line in lines:
        shell(f"tpm2_{line} >/dev/null; tpm2_flushcontext -t")


def refused(line, code="0x99D"):
    """By default, because the policy is not met."""
    said = shell(
        f"fails tpm2_{line} 2>&1; tpm2_flushcontext -t; tpm2_flushcontext -l; tpm2_flushcontext -s"
    ).decode()
    assert code.lower() in said.lower(), said


def load(name, public, private, parent="-C 0x81000001"):
    Path("area.pub").write_bytes(public)
    Path("area.priv").write_bytes(private)
    tools(f"load {parent} -u area.pub -r area.priv -c {name}.ctx")


def session(*steps, kind="--policy-session"):
    tools(f"startauthsession {kind} -S s", *(f"{step} -S s" for step in steps))


def digest(name, *steps):
    """Writes the digest of those steps to the file `name`."""
    session(*steps[:-1], f"{steps[-1]} -L {name}", kind="")
    tools("flushcontext s")


def approval_of(*steps):
    """Has the key in authority.key sign these steps. Gives them, with the step that cashes the approval."""
    digest("approved", *steps)
    shell("openssl dgst -sha256 -sign authority.key -out approval approved")
    tools(
        "loadexternal -C o -G rsa -u authority.pem -c authority.ctx -n authority.name",
        "verifysignature -c authority.ctx -g sha256 -m approved -s approval -f rsassa -t ticket",
    )
    return *steps, "policyauthorize -i approved -n authority.name -t ticket"


def make_authority():
    shell(
        "openssl genpkey -quiet -algorithm RSA -out authority.key; openssl pkey -in authority.key -pubout -out authority.pem"
    )
