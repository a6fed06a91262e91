"""Every ordinary way to write a signature reads as the clean one does."""

from cryptography.hazmat.primitives.asymmetric import utils
from input_forms import forms
from scenario import enclave, shell

shell("keys k")
der = enclave("sign", "-k", "k", "message")
raw = b"".join(half.to_bytes(32, "big") for half in utils.decode_dss_signature(der))
for form in forms(der) + forms(raw):
    enclave("verify", "-k", "k", "--signature", "-", "message", input=form)
