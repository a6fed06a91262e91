"""PyJWT checks the file `tokens`, and one from the command, and prints their number."""

from pathlib import Path

import jwt
from cryptography.hazmat.primitives import serialization
from scenario import enclave

jwk = jwt.PyJWK.from_json(enclave("key", "public", "k", "--format", "jwk").decode())
pem = serialization.load_pem_public_key(Path("k.pub").read_bytes())
tokens = Path("tokens").read_text().split()
tokens.append(
    enclave("jwt", "-k", "k", "--expires-in", "1h", input=b'{"n":1000}')
    .decode()
    .strip()
)
for n, token in enumerate(tokens):
    assert jwt.get_unverified_header(token) == {
        "alg": "ES256",
        "typ": "JWT",
        "kid": jwk.key_id,
    }
    for key in (pem, jwk.key):
        claims = jwt.decode(token, key, ["ES256"])
        assert claims["n"] == n and claims["exp"] - claims["iat"] == 3600
print(len(tokens))
