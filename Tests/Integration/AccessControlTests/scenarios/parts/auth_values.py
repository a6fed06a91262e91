"""auth_values.py SALT SECRET...: from hex, writes each authValue as it is documented."""

import hmac
import sys
import unicodedata

salt, *secrets = map(bytes.fromhex, sys.argv[1:])
for secret in secrets:
    mac = hmac.digest(
        salt, unicodedata.normalize("NFC", secret.decode()).encode(), "sha256"
    )
    sys.stdout.buffer.write(mac[:31] + bytes([mac[31] or 1]))
