"""The commands, with their arguments, flags and variables, as their help gives them; and the names of failures."""

import re
import subprocess


def help_of(build, title):
    program, *words = title.split()
    return subprocess.run(
        [build / program, *words, "--help"], check=True, capture_output=True, text=True
    ).stdout


def entries(text, heading):
    """Each term under a heading, with its explanation on one line."""
    section = re.search(rf"^{heading}:\n((?: .*\n)+)", text, re.MULTILINE)
    for entry in re.split(r"\n(?=  \S)", section[1]) if section else []:
        term, *explanation = re.split(r"\s{2,}", entry.strip())
        yield term, " ".join(explanation)


def titles(build):
    names = entries(help_of(build, "enclave"), "Commands")
    return [f"enclave {name}" for name, _ in names]


def describe(title, text):
    usage = " ".join(
        re.search(r"^Usage: (.*\n(?: .*\n)*)", text, re.MULTILINE)[1].split()
    )
    # A line for what must be given, since a flag that becomes required breaks scripts as one that goes does.
    required = re.sub(r"\s*\[[^\]]*\](\.\.\.)?", "", usage)
    yield f"{title}: needs{required.removeprefix(title) or ' nothing'}"
    for place, (term, _) in enumerate(entries(text, "Arguments"), 1):
        yield f"{title}: argument {place} {term}"
    for term, explanation in [*entries(text, "Flags"), *entries(text, "Arguments")]:
        if term.startswith("-"):
            yield f"{title}: {term}"
        for choices in re.findall(r"One of: ([^.]*)\.", explanation):
            yield from (f"{title}: {term} = {choice}" for choice in choices.split(", "))
        for variable in re.findall(r"Variable: (\w+)", explanation):
            yield f"{title}: {term} from ${variable}"


def listing(root, build):
    lines = {
        line
        for title in ["enclave", "enclave-presenced", *titles(build)]
        for line in describe(title, help_of(build, title))
    }
    sources = "".join(path.read_text() for path in root.glob("Sources/**/*.swift"))
    for pattern, form in [
        (r'Code\("([a-z-]+)", exitStatus: (\d+)\)', "error {0} exits {1}"),
        (r'= Refusal\("([a-z-]+)"\)', "refusal {0}"),
        (r'"(ENCLAVE_(?!ABRMD)[A-Z_]+)"', "variable {0}"),
    ]:
        lines |= {
            form.format(*match.groups()) for match in re.finditer(pattern, sources)
        }
    return lines
