"""The members of each JSON report, with their types, from running every command that has one."""

import json
import os
import subprocess
import tempfile
from pathlib import Path

import commands

# What these write is their result itself, with or without --json.
WITHOUT_A_REPORT = """
key public, sign, encrypt, decrypt, agree, jwt, csr, wallet open, wallet backup, secret get, secret exec, vault get,
ssh-agent, age identity, enroll request, enroll respond, request sign, verifier challenge, simulator exec, completions, help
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


def listing(root, build):
    with tempfile.TemporaryDirectory() as folder:
        environment = {
            "PATH": f"{build}:{os.environ['PATH']}",
            "ENCLAVE_RUNTIME_DIR": f"{folder}/run",
            "ENCLAVE_PRESENCE_SOCKET": f"{folder}/no-presence",
            "ENCLAVE_NO_PROMPT": "1",
        }
        script = Path(__file__).with_name("reports.sh")
        text = subprocess.run(
            [root / "Examples/enrollment/with-test-tpm.sh", "bash", script],
            cwd=folder,
            env=environment,
            check=True,
            stdout=subprocess.PIPE,
            text=True,
        ).stdout
    found = [line.split("\t") for line in text.splitlines()]
    silent = [name.strip() for name in WITHOUT_A_REPORT.split(",")]
    covered = {f"enclave {name}" for name in silent + [name for name, _ in found]}
    if missed := set(commands.titles(build)) - covered:
        raise SystemExit(f"interface: reports.sh does not run {sorted(missed)}.")
    return {
        f"{name}: {line}"
        for name, report in found
        for line in members(json.loads(report), "")
    }
