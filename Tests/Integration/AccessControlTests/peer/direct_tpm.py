"""Drives a test's swtpm through tpm2-pytss, and so shares no code with the library.

Usage: direct_tpm.py TCTI

A line of input is steps with semicolons between them: a method of `Steps`, then its
arguments in hex, where "-" is empty. The answer is one line: "ok" and the last step's
result, or the step that the TPM refused and its response code.
"""

from __future__ import annotations

import hashlib
import sys
from typing import Any

import tpm2_pytss as tss
from cryptography.hazmat.primitives import hashes
from cryptography.hazmat.primitives.asymmetric import ec, utils
from tpm2_pytss import ESYS_TR, TPM2_ALG, TPM2_CAP, TPM2_SE
from tpm2_pytss._libtpm2_pytss import ffi, lib

PARENT = 0x81000001
ECDSA = ec.ECDSA(hashes.SHA256())


def number(value: bytes) -> int:
    return int.from_bytes(value, "big")


def software_key(scalar: bytes) -> ec.EllipticCurvePrivateKey:
    return ec.derive_private_key(number(scalar), ec.SECP256R1())


def point_of(key: ec.EllipticCurvePrivateKey) -> tss.TPMS_ECC_POINT:
    point = key.public_key().public_numbers()
    return tss.TPMS_ECC_POINT(
        x=point.x.to_bytes(32, "big"), y=point.y.to_bytes(32, "big")
    )


def p256(scheme: str, attributes: int, policy: bytes = b"") -> tss.TPM2B_PUBLIC:
    return tss.TPM2B_PUBLIC.parse(
        f"ecc256:{scheme}:null", objectAttributes=attributes, authPolicy=policy
    )


class Steps:
    """One connection. A command is authorized by the policy session if one has been
    started, and by a password session otherwise."""

    # Outlives a connection, as a ticket is meant to.
    kept_ticket: tuple[Any, ...] = ()

    def __init__(self, tcti: str) -> None:
        if not tcti.startswith("swtpm:path="):
            sys.exit("This program drives only a test's own swtpm.")
        self.tpm = tss.ESAPI(tcti)
        self.session = ESYS_TR.PASSWORD
        self.auth = b""
        self.loaded: list[ESYS_TR] = []

    def close(self) -> None:
        for handle in self.loaded:
            self.tpm.flush_context(handle)
        self.tpm.close()

    def _own(self, handle: ESYS_TR) -> ESYS_TR:
        self.loaded.append(handle)
        return handle

    def _flush(self, handle: ESYS_TR) -> None:
        self.loaded.remove(handle)
        self.tpm.flush_context(handle)

    def _start(self, kind: TPM2_SE) -> ESYS_TR:
        cipher = tss.TPMT_SYM_DEF(algorithm=TPM2_ALG.NULL)
        none = ESYS_TR.NONE
        return self._own(
            self.tpm.start_auth_session(none, none, kind, cipher, TPM2_ALG.SHA256)
        )

    def _with(self, handle: ESYS_TR, auth: bytes) -> ESYS_TR:
        self.tpm.tr_set_auth(handle, auth)
        return handle

    def _index(self, handle: bytes, auth: bytes = b"") -> ESYS_TR:
        return self._with(self.tpm.tr_from_tpmpublic(number(handle)), auth)

    # Assertions of a policy

    def policy(self) -> None:
        self.session = self._start(TPM2_SE.POLICY)

    def trial(self) -> None:
        self.session = self._start(TPM2_SE.TRIAL)

    def end(self) -> bytes:
        digest = bytes(self.tpm.policy_get_digest(self.session))
        self._flush(self.session)
        self.session, self.auth = ESYS_TR.PASSWORD, b""
        return digest

    def secret(self, handle: bytes, auth: bytes, expiration: int = 0) -> Any:
        nonce = self.tpm.trsess_get_nonce_tpm(self.session)
        index, none = self._index(handle, auth), ESYS_TR.NONE
        handles = (index, self.session, ESYS_TR.PASSWORD, none, none)
        parameters = (nonce._cdata, ffi.NULL, ffi.NULL, expiration)
        timeout, ticket = ffi.new("TPM2B_TIMEOUT **"), ffi.new("TPMT_TK_AUTH **")
        # The wrapper in tpm2-pytss 1.2 takes only a hierarchy, and not an index.
        rc = lib.Esys_PolicySecret(
            self.tpm._ctx, *handles, *parameters, timeout, ticket
        )
        if rc:
            raise tss.TSS2_Exception(rc)
        return tss.TPM2B_TIMEOUT(timeout[0]), tss.TPMT_TK_AUTH(ticket[0])

    def _compare(self, reader: ESYS_TR, index: ESYS_TR, session: ESYS_TR) -> None:
        operation = tss.TPM2_EO.UNSIGNED_GE
        self.tpm.policy_nv(reader, index, self.session, b"\0", operation, 0, session)

    def nv(self, handle: bytes, auth: bytes) -> None:
        index = self._index(handle, auth)
        self._compare(index, index, ESYS_TR.PASSWORD)

    def nv_as_owner(self, handle: bytes) -> None:
        self._compare(ESYS_TR.OWNER, self._index(handle), ESYS_TR.PASSWORD)

    def nv_as_platform(self, handle: bytes) -> None:
        self._compare(ESYS_TR.PLATFORM, self._index(handle), ESYS_TR.PASSWORD)

    def nv_by_policy(self, handle: bytes) -> None:
        index = self._index(handle)
        self._compare(index, index, self._start(TPM2_SE.POLICY))

    def mint(self, handle: bytes, auth: bytes) -> None:
        timeout, ticket = self.secret(handle, auth, expiration=-3600)
        name = self.tpm.tr_get_name(self._index(handle))
        Steps.kept_ticket = (timeout, b"", b"", name, ticket)

    def ticket(self) -> None:
        self.tpm.policy_ticket(self.session, *Steps.kept_ticket)

    def signed(self, scalar: bytes, reference: bytes) -> None:
        key, public = software_key(scalar), p256("ecdsa-sha256", 0x40040)
        public.publicArea.unique.ecc = point_of(key)
        signer = self._own(self.tpm.load_external(in_public=public, in_private=None))
        nonce = bytes(self.tpm.trsess_get_nonce_tpm(self.session))
        r, s = utils.decode_dss_signature(key.sign(nonce + bytes(4) + reference, ECDSA))
        signature = tss.TPMT_SIGNATURE(sigAlg=TPM2_ALG.ECDSA)
        signature.signature.ecdsa.hash = TPM2_ALG.SHA256
        signature.signature.ecdsa.signatureR = r.to_bytes(32, "big")
        signature.signature.ecdsa.signatureS = s.to_bytes(32, "big")
        self.tpm.policy_signed(
            signer, self.session, nonce, b"", reference, 0, signature
        )
        self._flush(signer)

    def pcrs(self, digest: bytes, indices: bytes) -> None:
        """With no digest, the TPM takes the values that it holds."""
        selection = "sha256:" + ",".join(map(str, indices))
        self.tpm.policy_pcr(self.session, digest, selection)

    def password(self, auth: bytes) -> None:
        self.auth = auth
        if self.session != ESYS_TR.PASSWORD:
            self.tpm.policy_auth_value(self.session)

    def command(self, code: bytes) -> None:
        self.tpm.policy_command_code(self.session, tss.TPM2_CC(number(code)))

    def unwritten(self) -> None:
        self.tpm.policy_nv_written(self.session, False)

    def any(self, *digests: bytes) -> None:
        branches = tss.TPML_DIGEST([tss.TPM2B_DIGEST(each) for each in digests])
        self.tpm.policy_or(self.session, branches)

    # Keys

    def create(self, attributes: bytes, policy: bytes) -> bytes:
        template = p256("null", number(attributes), policy)
        parent = self.tpm.tr_from_tpmpublic(PARENT)
        private, public, *_ = self.tpm.create(parent, None, template)
        return public.marshal() + private.marshal()

    def load(self, blob: bytes) -> None:
        self.public, length = tss.TPM2B_PUBLIC.unmarshal(blob)
        private, _ = tss.TPM2B_PRIVATE.unmarshal(blob[length:])
        self.parent = self.tpm.tr_from_tpmpublic(PARENT)
        self.key = self._own(self.tpm.load(self.parent, private, self.public))

    def _public_key(self) -> ec.EllipticCurvePublicKey:
        point = self.public.publicArea.unique.ecc
        x, y = number(bytes(point.x)), number(bytes(point.y))
        return ec.EllipticCurvePublicNumbers(x, y, ec.SECP256R1()).public_key()

    def sign(self) -> None:
        scheme = tss.TPMT_SIG_SCHEME(scheme=TPM2_ALG.ECDSA)
        scheme.details.any.hashAlg = TPM2_ALG.SHA256
        check = tss.TPMT_TK_HASHCHECK(
            tag=tss.TPM2_ST.HASHCHECK, hierarchy=tss.TPM2_RH.NULL
        )
        key, digest = self._with(self.key, self.auth), hashlib.sha256(b"m").digest()
        made = self.tpm.sign(key, digest, scheme, check, self.session).signature
        r, s = bytes(made.ecdsa.signatureR), bytes(made.ecdsa.signatureS)
        der = utils.encode_dss_signature(number(r), number(s))
        self._public_key().verify(der, b"m", ECDSA)

    def agree(self) -> None:
        ours = ec.generate_private_key(ec.SECP256R1())
        point = tss.TPM2B_ECC_POINT(point=point_of(ours))
        made = self.tpm.ecdh_zgen(self._with(self.key, self.auth), point, self.session)
        expected = ours.exchange(ec.ECDH(), self._public_key())
        assert number(bytes(made.point.x)) == number(expected)

    def copy(self) -> bytes:
        """Makes a copy of the key that has an empty password."""
        key = self._with(self.key, self.auth)
        private = self.tpm.object_change_auth(key, self.parent, b"", self.session)
        return self.public.marshal() + private.marshal()

    # Indices

    def define(self, public: bytes, auth: bytes) -> None:
        self.tpm.nv_define_space(auth, tss.TPM2B_NV_PUBLIC.unmarshal(public)[0])

    def undefine(self, handle: bytes) -> None:
        self.tpm.nv_undefine_space(self._index(handle))

    def write(self, handle: bytes, content: bytes) -> None:
        index = self._index(handle, self.auth)
        self.tpm.nv_write(index, content, session1=self.session)

    def write_as_owner(self, handle: bytes, content: bytes) -> None:
        self.tpm.nv_write(self._index(handle), content, auth_handle=ESYS_TR.OWNER)

    def change(self, handle: bytes, auth: bytes) -> None:
        self.tpm.nv_change_auth(self._index(handle, self.auth), auth, self.session)

    def name(self, handle: bytes) -> bytes:
        return bytes(self.tpm.tr_get_name(self._index(handle)))

    # The count of wrong guesses

    def allow_tries(self, count: bytes) -> None:
        self.tpm.dictionary_attack_parameters(number(count), 1000, 1000)

    def failed_tries(self) -> bytes:
        counter = tss.TPM2_PT.LOCKOUT_COUNTER
        _, found = self.tpm.get_capability(TPM2_CAP.TPM_PROPERTIES, counter, 1)
        return bytes([found.data.tpmProperties[0].value])


def answer(tcti: str, line: str) -> str:
    steps, result = Steps(tcti), None
    try:
        for name, *arguments in map(str.split, line.split(";")):
            values = [bytes.fromhex(each.strip("-")) for each in arguments]
            result = getattr(steps, name)(*values)
    except tss.TSS2_Exception as refusal:
        return f"{name} {refusal.rc:x}"
    finally:
        steps.close()
    return f"ok {result.hex()}" if isinstance(result, bytes) else "ok"


if __name__ == "__main__":
    for request in sys.stdin:
        print(answer(sys.argv[1], request), flush=True)
