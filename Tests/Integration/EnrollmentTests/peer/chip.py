"""A test's swtpm through tpm2-pytss, which shares no code with the library."""

import sys
from contextlib import contextmanager

import tpm2_pytss as tss
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import ec
from encoding import sha256
from tpm2_pytss import ESYS_TR, TPM2_ALG, TPMA_NV, utils
from tpm2_pytss import TPMA_OBJECT as A

PARENT = 0x81000001
CONFINED = A.FIXEDTPM | A.FIXEDPARENT | A.SENSITIVEDATAORIGIN
SIGNER = A.USERWITHAUTH | A.NODA | A.SIGN_ENCRYPT
KEYS_OWN_SCHEME = tss.TPMT_SIG_SCHEME(scheme=TPM2_ALG.NULL)


def p256(attributes, policy=b""):
    scheme = "ecdsa-sha256" if attributes & A.SIGN_ENCRYPT else "null"
    return tss.TPM2B_PUBLIC.parse(
        f"ecc256:{scheme}:null", objectAttributes=attributes, authPolicy=policy
    )


def public_area(data):
    return tss.TPM2B_PUBLIC.unmarshal(data)[0]


def endorsement_template(kind, nonce=None):
    """The TCG's template, as tpm2-pytss has it."""

    def read(index):
        if index in (0x1C00012, 0x1C00014, 0x1C00016, 0x1C0001C):
            return b""
        raise utils.NoSuchIndex(index)

    # A copy, since tpm2-pytss gives every caller the same object.
    template = public_area(utils.create_ek_template(kind, read)[1].marshal())
    if nonce:
        template.publicArea.unique.ecc.x = nonce.ljust(32, b"\0")
    return template


def raw(signature):
    pair = signature.signature.ecdsa
    return b"".join(
        bytes(n).rjust(32, b"\0") for n in (pair.signatureR, pair.signatureS)
    )


class Chip:
    """A key is its public area followed by its private one, under the storage parent."""

    def __init__(self, tcti):
        if not tcti.startswith("swtpm:path="):
            sys.exit("This program drives only a test's own swtpm.")
        self.tpm = tss.ESAPI(tcti)

    @contextmanager
    def flushing(self, handle):
        try:
            yield handle
        finally:
            self.tpm.flush_context(handle)

    def parent(self):
        return self.tpm.tr_from_tpmpublic(PARENT)

    def loaded(self, key):
        public, length = tss.TPM2B_PUBLIC.unmarshal(key)
        private, _ = tss.TPM2B_PRIVATE.unmarshal(key[length:])
        return self.flushing(self.tpm.load(self.parent(), private, public))

    def create(self, attributes, policy=b""):
        template = p256(attributes, policy)
        private, public, *_ = self.tpm.create(self.parent(), None, template)
        return public.marshal() + private.marshal()

    def import_key(self, attributes):
        """A key whose private half has been outside the TPM."""
        pem = ec.generate_private_key(ec.SECP256R1()).private_bytes(
            serialization.Encoding.PEM,
            serialization.PrivateFormat.PKCS8,
            serialization.NoEncryption(),
        )
        public, outside = p256(attributes), tss.TPM2B_PUBLIC.from_pem(pem)
        public.publicArea.unique.ecc = outside.publicArea.unique.ecc
        parent = self.tpm.read_public(self.parent())[0]
        sensitive = tss.TPM2B_SENSITIVE.from_pem(pem)
        inner, duplicate, seed = utils.wrap(parent.publicArea, public, sensitive)
        cipher = tss.TPMT_SYM_DEF_OBJECT(algorithm=TPM2_ALG.NULL)
        private = self.tpm.import_(
            self.parent(), inner, public, duplicate, seed, cipher
        )
        return public.marshal() + private.marshal()

    def primary(self, template):
        made = self.tpm.create_primary(None, template, ESYS_TR.ENDORSEMENT)
        return self.flushing(made[0])

    def endorsement_key(self, template):
        with self.primary(template) as handle:
            return self.tpm.read_public(handle)[0].marshal()

    def activate(self, template, key, credential, seed):
        none, cipher = ESYS_TR.NONE, tss.TPMT_SYM_DEF(algorithm=TPM2_ALG.NULL)
        session = self.tpm.start_auth_session(
            none, none, tss.TPM2_SE.POLICY, cipher, TPM2_ALG.SHA256
        )
        with (
            self.flushing(session),
            self.primary(template) as ek,
            self.loaded(key) as ak,
        ):
            self.tpm.policy_secret(ESYS_TR.ENDORSEMENT, session, b"", b"", b"", 0)
            secret = self.tpm.activate_credential(
                ak,
                ek,
                tss.TPM2B_ID_OBJECT.unmarshal(credential)[0],
                tss.TPM2B_ENCRYPTED_SECRET.unmarshal(seed)[0],
                session2=session,
            )
        return bytes(secret)

    def certify(self, key, signer, nonce):
        with self.loaded(key) as subject, self.loaded(signer) as ak:
            text, signature = self.tpm.certify(subject, ak, nonce, KEYS_OWN_SCHEME)
        return bytes(text), raw(signature)

    def quote(self, signer, nonce):
        with self.loaded(signer) as ak:
            text, signature = self.tpm.quote(ak, "sha256:0", nonce)
        return bytes(text), raw(signature)

    def sign(self, key, message):
        """A restricted key signs too, unless the message starts as the TPM's own do."""
        digest, ticket = self.tpm.hash(message, TPM2_ALG.SHA256, ESYS_TR.OWNER)
        assert bytes(digest) == sha256(message)
        with self.loaded(key) as handle:
            return raw(self.tpm.sign(handle, digest, KEYS_OWN_SCHEME, ticket))

    def write(self, index, content, name_hash=TPM2_ALG.SHA256, without=0):
        """Defines an index as a maker does, less the attributes in `without`."""
        attributes = (
            TPMA_NV.PPWRITE
            | TPMA_NV.PPREAD
            | TPMA_NV.OWNERREAD
            | TPMA_NV.AUTHREAD
            | TPMA_NV.NO_DA
            | TPMA_NV.PLATFORMCREATE
        )
        public = tss.TPMS_NV_PUBLIC(
            nvIndex=index,
            nameAlg=name_hash,
            attributes=attributes & ~without,
            dataSize=len(content),
        )
        handle = self.tpm.nv_define_space(
            b"", tss.TPM2B_NV_PUBLIC(nvPublic=public), ESYS_TR.PLATFORM
        )
        for offset in range(0, len(content), 512):
            piece = content[offset : offset + 512]
            self.tpm.nv_write(handle, piece, offset, ESYS_TR.PLATFORM)
