"""The commands, with their arguments, flags and variables, as their help gives them; and the names of failures."""

import re
import subprocess

import failures
from harness import REPOSITORY
from harness.machine import program


def help_of(title):
    name, *words = title.split()
    return subprocess.check_output([program(name), *words, "--help"], text=True)


def entries(text, heading):
    """Each term under a heading, with its explanation on one line."""
    section = re.search(rf"^{heading}:\n((?: .*\n)+)", text, re.MULTILINE)
    for entry in re.split(r"\n(?=  \S)", section[1]) if section else []:
        term, *explanation = re.split(r"\s{2,}", entry.strip())
        yield term, " ".join(explanation)


def titles():
    text = subprocess.check_output([program(), "help", "--all"], text=True)
    return [f"enclave {name}" for name, _ in entries(text, "Commands")]


def usages(title, text):
    """Each form of the command, less its title. A form starts on a line of its own, and may wrap."""
    blocks = re.findall(r"^Usage:(.*\n(?: .*\n)*)", text, re.MULTILINE)
    start = rf"^ *(?:or:? +)?{re.escape(title)}(?=\s)"
    _, *forms = re.split(start, "".join(blocks), flags=re.MULTILINE)
    assert forms, f"The help of '{title}' has no usage line."
    return [" ".join(form.split()) for form in forms]


def describe(title, text):
    # A line for what must be given, since a flag that becomes required breaks scripts as one that goes does.
    for usage in usages(title, text):
        required = re.sub(r"\s*\[[^\]]*\](\.\.\.)?", "", usage).strip()
        yield f"{title}: needs {required or 'nothing'}"
    for place, (term, _) in enumerate(entries(text, "Arguments"), 1):
        yield f"{title}: argument {place} {term}"
    for term, explanation in [*entries(text, "Flags"), *entries(text, "Arguments")]:
        if term.startswith("-"):
            yield f"{title}: {term}"
        for choices in re.findall(r"One of: ([^.]*)\.", explanation):
            yield from (f"{title}: {term} = {choice}" for choice in choices.split(", "))
        for variable in re.findall(r"Variable: (\w+)", explanation):
            yield f"{title}: {term} from ${variable}"


def variables():
    """A build has no table of them, so they are looked for in every source file. tpm2-abrmd's is for tests alone."""
    for path in REPOSITORY.glob("Sources/**/*.swift"):
        for name in re.findall(r'"(ENCLAVE_(?!ABRMD)[A-Z0-9_]+)"', path.read_text()):
            yield f"variable {name}"


def listing():
    lines = {
        line
        for title in ["enclave", "enclave-presenced", *titles()]
        for line in describe(title, help_of(title))
    }
    return lines.union(variables(), failures.listing())
