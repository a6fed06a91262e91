"""What the scenarios that are written in Python share."""

import os
import subprocess
from pathlib import Path


def enclave(*arguments, input=b""):
    """Runs the command, which must succeed, and gives its output."""
    return subprocess.check_output(["enclave", *arguments], input=input)


def shell(line):
    """The same for a line of bash, which may call the functions of library.sh."""
    library = {"BASH_ENV": str(Path(__file__).with_name("library.sh"))}
    command = ["bash", "-euo", "pipefail", "-c", line]
    return subprocess.check_output(command, env=os.environ | library)
