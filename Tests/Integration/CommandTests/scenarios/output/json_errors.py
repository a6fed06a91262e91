"""Under --json, errors are JSON."""

import json
import subprocess

for arguments, code, status in [
    (["sign", "-k", "absent"], "not-found", 3),
    (["--bogus"], "invalid-argument", 2),
    (["encrypt", "--public-key", 'a"\\\n\x1b'], "not-found", 3),
    (["simulator", "exec", "./absent"], "not-found", 127),
]:
    result = subprocess.run(
        ["enclave", "--json", *arguments], capture_output=True, check=False
    )
    error = json.loads(result.stderr)["error"]
    assert (error["code"], error["status"], result.returncode) == (
        code,
        status,
        status,
    ), result
    assert error["message"] and not result.stdout
