"""Each error's name and exit status, and each refusal's name, as the built library gives them."""

import re
import shlex
import tempfile
from pathlib import Path

import swift_api
from harness.machine import program
from swift_api import output

# The module and name of each type, and the line that describes one of its values.
TYPES = [
    ("EnclaveCrypto", "EnclaveError.Code", r"error \(value) exits \(value.exitStatus)"),
    ("EnclaveVerifier", "Refusal", r"refusal \(value)"),
]


def source():
    """A program that prints a line for every public constant of those types."""
    for module, name, line in TYPES:
        constant = rf"{module}\.{name}: static (?:let|var) (\w+): {name}(?: {{ get }})?"
        matches = (re.fullmatch(constant, each) for each in swift_api.listing())
        values = ", ".join(f"{name}.{match[1]}" for match in matches if match)
        assert values, f"{name} has no constants."
        # The exit status is not public.
        yield f"@testable import {module}"
        yield f'for value in [{values}] {{ print("{line}") }}'


def link_flags():
    """The objects of `enclave` but for its own module's, and the libraries that it needs."""
    listed = (program().parent / "enclave.product/Objects.LinkFileList").read_text()
    objects = [path for path in shlex.split(listed) if "/enclave.build/" not in path]
    dynamic = output("readelf", "--dynamic", program(), text=True)
    libraries = re.findall(r"\(NEEDED\).*\[(lib.*)\]", dynamic)
    return [*objects, *(f"-l:{library}" for library in libraries)]


def listing():
    with tempfile.TemporaryDirectory() as folder:
        main, built = Path(folder, "main.swift"), Path(folder, "failures")
        main.write_text("\n".join(source()))
        output("swiftc", main, "-o", built, *swift_api.import_flags(), *link_flags())
        return set(output(built, text=True).splitlines())
