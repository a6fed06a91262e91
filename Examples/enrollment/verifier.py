"""Runs `enclave verifier`, and turns its refusals into what a client is told."""

import json
import subprocess
import sys
from dataclasses import dataclass
from http import HTTPStatus
from typing import Any

JSON = dict[str, Any]

TIMEOUT_SECONDS = 60
EXIT_REFUSED = 1
EXIT_MALFORMED = 10


class Rejection(Exception):
    """What a client is told when it does not get what it asked for."""

    def __init__(self, status: HTTPStatus, reason: str) -> None:
        super().__init__(reason)
        self.status = status
        self.reason = reason


@dataclass(frozen=True)
class Verifier:
    database: str

    def __call__(self, message: bytes, *arguments: str) -> JSON:
        """Run `enclave verifier`, and return its report.

        A client's bytes go only to standard input. A value is joined to its flag by
        `=`, so that not even an account named `--force` is read as a flag.
        """
        result = subprocess.run(
            ["enclave", "verifier", f"--db={self.database}", "--json", *arguments],
            input=message,
            capture_output=True,
            timeout=TIMEOUT_SECONDS,
            check=False,
        )
        if result.returncode == 0:
            report: JSON = json.loads(result.stdout)
            return report
        # The full error may name this machine's files, so only the log gets it.
        sys.stderr.write(result.stderr.decode(errors="replace"))
        if result.returncode == EXIT_REFUSED:
            reason = json.loads(result.stderr)["error"]["reason"]
            raise Rejection(HTTPStatus.FORBIDDEN, reason)
        if result.returncode == EXIT_MALFORMED:
            raise Rejection(HTTPStatus.BAD_REQUEST, "malformed")
        raise Rejection(HTTPStatus.INTERNAL_SERVER_ERROR, "server-error")
