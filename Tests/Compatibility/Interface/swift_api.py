"""The public declarations of every module that a user's package can import."""

import json
import subprocess
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

# The compiler adds these by itself, and which of them depends on its version.
IMPLICIT = {"Copyable", "Escapable", "BitwiseCopyable", "SendableMetatype"}


def output(*words, **options):
    return subprocess.run(words, check=True, stdout=subprocess.PIPE, **options).stdout


def listing(root, build):
    package = json.loads(output("swift", "package", "dump-package", cwd=root))
    libraries = [item for item in package["products"] if "library" in item["type"]]
    lines = {f"product {library['name']}" for library in libraries}
    # A module that is no product can be imported all the same, so any with something public counts.
    modules = [
        folder.name
        for folder in root.glob("Sources/*/*")
        if any(
            line.lstrip().startswith("public ")
            for file in folder.rglob("*.swift")
            for line in file.read_text().splitlines()
        )
    ]
    with ThreadPoolExecutor(2) as pool:
        found = pool.map(lambda module: declarations(root, build, module), modules)
        return lines.union(*found)


def declarations(root, build, module):
    target = json.loads(output("swiftc", "-print-target-info"))["target"]["triple"]
    maps = [
        f"-fmodule-map-file={path}"
        for path in build.glob("CEnclave*.build/module.modulemap")
    ]
    headers = [f"-I{path}" for path in root.glob("Sources/*/CEnclave*/include")]
    with tempfile.TemporaryDirectory() as folder:
        output(
            "swift-symbolgraph-extract",
            *("-module-name", module, "-target", target, "-output-dir", folder),
            *("-I", build / "Modules", "-module-cache-path", build / "ModuleCache"),
            *(word for flag in maps + headers for word in ("-Xcc", flag)),
            *("-minimum-access-level", "public", "-skip-synthesized-members"),
        )
        graphs = [json.loads(path.read_text()) for path in Path(folder).glob("*.json")]
    symbols = {
        symbol["identifier"]["precise"]: symbol
        for graph in graphs
        for symbol in graph["symbols"]
    }
    if not symbols:
        raise SystemExit(f"interface: No declaration of {module} was found.")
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
