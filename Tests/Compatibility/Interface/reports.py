"""The members of each JSON report, with their types, from running every command that has one."""

import json
import tempfile
from pathlib import Path

import commands
from harness.machine import Machine
from harness.swtpm import Swtpm

# What these write is their result itself, with or without --json.
WITHOUT_A_REPORT = """
key public, sign, encrypt, decrypt, agree, jwt, csr, wallet open, wallet backup, secret get, secret exec, vault get,
agent, ssh-agent, age identity, enroll request, enroll respond, request sign, verifier challenge, simulator exec,
key import-request, key wrap, completions, help, credential git, credential docker
"""


def members(value, path):
    kind = {
        dict: "object",
        list: "array",
        str: "string",
        bool: "boolean",
        int: "integer",
    }
    yield f"{path or '.'} {kind.get(type(value), 'null')}"
    if isinstance(value, dict):
        for name, member in value.items():
            yield from members(member, f"{path}.{name}")
    elif isinstance(value, list):
        for item in value:
            yield from members(item, f"{path}[]")


def run_script():
    with tempfile.TemporaryDirectory() as folder:
        tpm = Swtpm(Path(folder))
        maker = tpm.manufacture("--lock-nvram")
        machine = Machine(Path(folder), tpm.tcti)
        roots = machine.write("roots.pem", maker.root + maker.issuer)
        machine.variables |= {"EK_ROOTS": str(roots), "ENCLAVE_NO_PROMPT": "1"}
        machine.seconds_until_hung = 900
        with tpm:
            return machine.tool("bash", Path(__file__).with_name("reports.sh")).decode()


def listing():
    text = run_script()
    found = [line.split("\t") for line in text.splitlines()]
    silent = [name.strip() for name in WITHOUT_A_REPORT.split(",")]
    covered = {f"enclave {name}" for name in silent + [name for name, _ in found]}
    missed = set(commands.titles()) - covered
    assert not missed, f"reports.sh does not run {sorted(missed)}."
    return {
        f"{name}: {line}"
        for name, report in found
        for line in members(json.loads(report), "")
    }
