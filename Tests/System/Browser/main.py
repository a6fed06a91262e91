"""A passkey is registered on the example's page, approves a machine, and revokes it."""

import json
import os
import signal
import subprocess
import sys
import tempfile
from contextlib import ExitStack, closing
from pathlib import Path

from chromium import Tab
from harness import REPOSITORY, cases
from harness.processes import unwind_on_signals

EXAMPLE = REPOSITORY / "Examples/enrollment"
ACCOUNT = "<b>Zoë</b>"


def photograph(tab, name):
    for folder in sys.argv[1:]:
        Path(folder, f"{name}.png").write_bytes(tab.screenshot())


def start(stack, *command):
    process = subprocess.Popen(
        command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True
    )
    stack.callback(process.kill)
    return process


def shows(text, *phrases):
    assert all(phrase in text for phrase in phrases), text


def walk_through(stack):
    folder = Path(
        stack.enter_context(tempfile.TemporaryDirectory(ignore_cleanup_errors=True))
    )
    flags = (
        f"--db={folder}/registry",
        f"--roots={os.environ['EK_ROOTS']}",
        f"--invite={ACCOUNT}",
        "--invite=bob",
    )
    server = start(stack, sys.executable, "-B", EXAMPLE / "server.py", *flags)
    address, invitation, bobs = (server.stdout.readline().strip() for _ in range(3))
    client = EXAMPLE / "client.sh", address, "laptop"

    tab = stack.enter_context(closing(Tab(folder / "profile")))
    tab.call("WebAuthn.enable")
    abilities = {
        "hasResidentKey": True,
        "hasUserVerification": True,
        "isUserVerified": True,
    }
    token = tab.call(
        "WebAuthn.addVirtualAuthenticator",
        options={"protocol": "ctap2", "transport": "usb"} | abilities,
    )
    tab.open(invitation)
    photograph(tab, "1-invited")
    shows(tab.click("#register"), f"Logged in as {ACCOUNT}", "Passkey")
    tab.open(invitation)
    shows(tab.click("#register"), "not-invited")

    subprocess.run(["enclave", "key", "create", "laptop"], check=True)
    asking = start(stack, *client, "ask", ACCOUNT)
    thumbprint = asking.stderr.readline().split()[-1]
    shows(tab.click("#login"), "Waiting for approval", thumbprint)
    photograph(tab, "2-waiting")
    tab.call("WebAuthn.setResponseOverrideBits", isBogusSignature=True, **token)
    shows(tab.click("#waiting button"), "bad-signature")
    tab.call("WebAuthn.setResponseOverrideBits", **token)
    assert "Waiting" not in tab.click("#waiting button")
    assert json.loads(asking.communicate()[0])["id"] == thumbprint
    assert json.loads(subprocess.check_output([*client, "login"])) == {
        "account": ACCOUNT
    }
    shows(tab.click("#refresh"), f"{thumbprint}\tactive")
    photograph(tab, "3-enrolled")

    hers = tab.run("session")
    tab.open(bobs)
    tab.click("#register")
    shows(
        tab.run(f"post('/revoke', {{id: '{thumbprint}'}}).catch(String)"), "not-yours"
    )
    tab.run(f"session = '{hers}'; confirm = () => true; show()")
    shows(tab.click("#keys button"), f"{thumbprint}\trevoked")
    photograph(tab, "4-revoked")
    shows(
        subprocess.run(
            [*client, "login"], capture_output=True, text=True, check=False
        ).stderr,
        "revoked",
    )


def test_the_page():
    with ExitStack() as stack:
        walk_through(stack)


unwind_on_signals()
# A ceremony that nobody answers would wait for five minutes.
signal.signal(signal.SIGALRM, signal.default_int_handler)
signal.alarm(280)
report = cases.Report()
report.run(cases.tests_in(sys.modules[__name__]))
sys.exit(report.finish())
