"""Keys read as they come out of a variable or a secret store, and damage that would take a guess is named."""

import base64
import json
import subprocess
from pathlib import Path

from scenario import enclave, shell


def forms(text):
    def ended(end):
        return text.replace("\n", end)

    quoted = json.dumps(text)
    encoded = base64.b64encode(text.encode()).decode()
    return [
        *(ended(end) for end in ("\\n", "\\r\\n", "\\\\n", " ", "", "\r\n")),
        "    " + ended("\n    "),
        f"'{text}'\n",
        f'"{text.strip()}"\r\n',
        "$'" + ended("\\n") + "'",
        quoted,
        json.dumps(quoted),
        quoted.replace("/", "\\/").replace("+", "\\u002B").replace("=", "\\u003d"),
        encoded,
        f'"{encoded}"',
        base64.encodebytes(ended("\r\n").encode()).decode(),
        base64.b64encode(text.encode("utf-16")).decode(),
        base64.b64encode(quoted.encode()).decode(),
    ]


def refused(form, words):
    for command in ("encrypt --public-key - message", "key adopt refused -"):
        result = subprocess.run(
            ["enclave", *command.split()],
            input=form.encode(),
            capture_output=True,
            check=False,
        )
        assert result.returncode == 10 and words in result.stderr.decode(), result


def public(name, *flags):
    return enclave("key", "public", name, *flags).decode()


shell("keys k other; enclave sign -k k message -o sig")
pem, ssh = public("k"), public("k", "--format", "ssh")
jwk = json.dumps(json.loads(public("k", "--format", "jwk")), indent=1)
bare = "".join(pem.splitlines(keepends=True)[1:-1])
for form in (form for text in (pem, ssh, jwk, bare) for form in forms(text)):
    verify = ["verify", "--public-key", "-", "--signature", "sig", "message"]
    enclave(*verify, input=form.encode())

shell("openssl genpkey -provider tpm2 -algorithm EC -pkeyopt group:P-256 -out theirs")
theirs = Path("theirs").read_text()
their_public = shell("tpm2_openssl pkey -in theirs -pubout").decode()
unarmored = "".join(theirs.splitlines()[1:-1])
files = [(form, pem) for form in forms(shell('cat "$(key_file k)"').decode())]
files += [(form, their_public) for form in [*forms(theirs), unarmored]]
for number, (form, expected) in enumerate(files):
    enclave("key", "adopt", f"copy{number}", "-", input=form.encode())
    assert public(f"copy{number}") == expected, form

refused(theirs.replace("\n", "n"), "took the backslash")
refused(theirs.replace(" ", ""), "lost the spaces")
refused("-----BEGIN\n", "lost the spaces")
refused(pem.splitlines()[0], "no END line")
refused("${{ secrets.KEY }}\n", "name of a variable")
refused('"$KEY"', "name of a variable")
refused("***\n", "mask")
refused("\n", "is empty")

# Unwrapping hides no second key, and no private one.
Path("two").write_text((ssh + public("other", "--format", "ssh")).replace("\n", "\\n"))
shell("refuses 10 'several keys' -- enclave encrypt --public-key two message")
shell("openssl ecparam -name prime256v1 -genkey -noout | base64 > private")
shell("refuses 10 'private key' -- enclave encrypt --public-key private message")
Path("older").write_text(theirs.replace("TSS2 PRIVATE KEY", "TSS2 KEY BLOB"))
shell("refuses 10 'older format' -- enclave key adopt older older")
