"""The public declarations of every module that a user's package can import."""

import json
import re
import subprocess
import tempfile
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from pathlib import Path

from harness import REPOSITORY
from harness.machine import program

# The compiler adds these by itself, and which of them depends on its version.
IMPLICIT = {"Copyable", "Escapable", "BitwiseCopyable", "SendableMetatype"}
PUBLIC = re.compile(r"^\s*public ", re.MULTILINE)
EXPORTED = re.compile(r"^\s*@_exported\s+(?:\w+\s+)?import\s+(.+)", re.MULTILINE)


def output(*words, **options):
    return subprocess.run(words, check=True, stdout=subprocess.PIPE, **options).stdout


@cache
def listing():
    package = json.loads(output("swift", "package", "dump-package", cwd=REPOSITORY))
    libraries = [item for item in package["products"] if "library" in item["type"]]
    lines = {f"product {library['name']}" for library in libraries}
    sources = {
        target["name"]: source_of(target)
        for target in package["targets"]
        if target["path"].startswith("Sources/")
    }
    # A program that imports one module may use the names of those that it passes on. No symbol graph shows this.
    for module, source in sources.items():
        lines |= {f"{module}: @_exported import {m}" for m in EXPORTED.findall(source)}
    # A module that is no product can be imported all the same, so any with something public counts.
    modules = [module for module, source in sources.items() if PUBLIC.search(source)]
    with ThreadPoolExecutor(2) as pool:
        return lines.union(*pool.map(declarations, modules))


def source_of(target):
    files = (REPOSITORY / target["path"]).rglob("*.swift")
    return "\n".join(file.read_text() for file in files)


def import_flags():
    """What a compiler needs to import the modules that were built with the program."""
    build = program().parent
    maps = build.glob("CEnclave*.build/module.modulemap")
    headers = REPOSITORY.glob("Sources/**/CEnclave*/include")
    for_clang = [f"-fmodule-map-file={path}" for path in maps]
    for_clang += [f"-I{path}" for path in headers]
    return [
        *("-I", build / "Modules", "-module-cache-path", build / "ModuleCache"),
        *(word for flag in for_clang for word in ("-Xcc", flag)),
    ]


def declarations(module):
    target = json.loads(output("swiftc", "-print-target-info"))["target"]["triple"]
    with tempfile.TemporaryDirectory() as folder:
        output(
            "swift-symbolgraph-extract",
            *("-module-name", module, "-target", target, "-output-dir", folder),
            *import_flags(),
            *("-minimum-access-level", "public", "-skip-synthesized-members"),
        )
        graphs = [json.loads(path.read_text()) for path in Path(folder).glob("*.json")]
    symbols = {
        symbol["identifier"]["precise"]: symbol
        for graph in graphs
        for symbol in graph["symbols"]
    }
    assert symbols, f"No declaration of {module} was found."
    lines = set()
    for symbol in symbols.values():
        owner = ".".join([module, *symbol["pathComponents"][:-1]])
        text = "".join(part["spelling"] for part in symbol["declarationFragments"])
        lines.add(f"{owner}: {' '.join(text.split())}")
    for link in (link for graph in graphs for link in graph["relationships"]):
        if link["kind"] != "conformsTo" or link["source"] not in symbols:
            continue
        protocol = symbols.get(link["target"], {}).get("pathComponents")
        name = (protocol or link["targetFallback"].split("."))[-1]
        if name not in IMPLICIT:
            owner = ".".join([module, *symbols[link["source"]]["pathComponents"]])
            lines.add(f"{owner}: conforms to {name}")
    return lines
