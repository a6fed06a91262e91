"""What each case starts with: a TPM, a home, a way to answer prompts, and perhaps a running agent."""

import hashlib
import os
from contextlib import ExitStack
from functools import cached_property

from authority import Authority
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec, utils
from cryptoki import Module
from harness import PKCS11_MODULE, REPOSITORY, Skipped
from harness.machine import Machine
from harness.processes import until
from harness.swtpm import Swtpm

PASSCODE = "open sesame 7"
MESSAGE = b"Pay 10 to account 42"
DIGEST = hashlib.sha256(MESSAGE).digest()
AGENTS = {"private": False, "resident": True}

# It counts its prompts, waits while there is a file `hold`, and cancels if there is no file `answer`.
ASKPASS = """#!/bin/sh
cd "$(dirname "$0")"
echo $$ >> prompts
while [ -e hold ]; do sleep 0.02; done
exec cat answer
"""


def with_each_agent(test):
    test.variants = {f"[{name}]": {"is_resident": on} for name, on in AGENTS.items()}
    return test


def need_root():
    if os.geteuid() != 0:
        raise Skipped("it needs root")


def point_of(public):
    form = serialization.Encoding.X962, serialization.PublicFormat.UncompressedPoint
    return public.public_bytes(*form)


def verify(public, signature, message=MESSAGE, algorithm=hashes.SHA256):
    assert len(signature) == 64
    r, s = int.from_bytes(signature[:32]), int.from_bytes(signature[32:])
    public.verify(utils.encode_dss_signature(r, s), message, ec.ECDSA(algorithm()))


class World(Machine):
    """Its variables are this process's too, since the module reads them."""

    def __init__(self, folder, is_resident=False, rules=""):
        self.tpm = Swtpm(folder)
        super().__init__(folder, self.tpm.tcti)
        self.is_resident, self.rules = is_resident, rules
        self.module_path = self.program.with_name(PKCS11_MODULE)
        self.cleanup = ExitStack()
        self.public = {}
        (self / "run").mkdir(mode=0o700)
        self.write("askpass", ASKPASS.encode()).chmod(0o700)
        self.write("passcode", PASSCODE.encode())
        self.write("prompts", b"")
        self.write("message", MESSAGE)
        os.chdir(folder)
        os.environ.clear()
        os.environ.update(self.variables, ENCLAVE_ASKPASS=str(self / "askpass"))
        self.variables = os.environ

    def __enter__(self):
        with self.cleanup:
            self.cleanup.enter_context(self.tpm)
            if self.is_resident:
                self.start_agent()
            self.cleanup = self.cleanup.pop_all()
        return self

    def __exit__(self, *_):
        self.cleanup.close()

    def start_agent(self, *flags):
        """Only the agent is told of the TPM and the home, so no private one could do its work."""
        socket = self / "agent"
        own = dict(self.variables)
        self.agent = self.server(self.words("agent --socket", socket, *flags), socket)
        self.agent.options["env"] = own
        self.cleanup.enter_context(self.agent)
        self.flags = ["--tpm", self.tpm.tcti, "--home", own["ENCLAVE_HOME"]]
        self.wrapper = ["env", "-u", "ENCLAVE_AGENT"]
        self.variables["ENCLAVE_AGENT"] = str(socket)
        self.variables["ENCLAVE_HOME"] = str(self / "no-home")
        self.variables["ENCLAVE_TPM"] = f"swtpm:path={self / 'no-tpm'}"

    def load(self, path=None):
        module = Module(path or self.module_path)
        module.C_Initialize(None)
        return module

    @cached_property
    def session(self):
        return self.load().open()

    @cached_property
    def authority(self):
        return Authority(self.folder)

    def set_passcode(self):
        self.ok("passcode set --passcode-file passcode")

    def make_key(self, name="device", rules=""):
        self.ok(f"key create {name} {rules}")
        pem = self.write(f"{name}.pem", self.ok("key public", name)).read_bytes()
        self.public[name] = serialization.load_pem_public_key(pem)
        return self.public[name]

    def certify(self, name="device"):
        """Stores a chain, and gives its certificates."""
        chain = self.authority.issue(name, self.public[name])
        self.ok("key certificate", name, f"{name}.crt")
        return chain

    def signs(self, name="device", session=None):
        session = session or self.session
        verify(self.public[name], session.sign(session.key(name), DIGEST))

    def answer(self, text):
        self.write("answer", text.encode())

    def prompts(self):
        return [int(process) for process in (self / "prompts").read_text().split()]

    def hold_a_prompt(self, pool, key):
        """Gives the future of a signature whose prompt is up, and stays up until the file `hold` goes."""
        self.write("hold", b"")
        self.cleanup.callback((self / "hold").unlink, missing_ok=True)
        signature = pool.submit(self.session.module.open().sign, key, DIGEST)
        until(self.prompts, "the prompt")
        return signature

    def compile_signer(self):
        """A host in C, which signs the digests on its input with the key `device`."""
        source = REPOSITORY / "Benchmarks/pkcs11_sign.c"
        self.tool("cc -I/usr/include/p11-kit-1 -o signer", source)
        return self / "signer"
