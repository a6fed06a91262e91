"""Signs the digest on standard input with the key `device`."""

import os
import sys

import pkcs11

token = pkcs11.lib(os.environ["PKCS11_MODULE_PATH"]).get_token(token_label="enclave")
with token.open() as session:
    key = session.get_key(pkcs11.ObjectClass.PRIVATE_KEY, label="device")
    digest = sys.stdin.buffer.read()
    sys.stdout.buffer.write(key.sign(digest, mechanism=pkcs11.Mechanism.ECDSA))
