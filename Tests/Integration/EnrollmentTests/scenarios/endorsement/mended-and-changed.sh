#!/usr/bin/env bash
# A certificate that libcrypto reads only once it is mended still has to bear its issuer's signature.
# TPM: padded-serials
fails openssl x509 -inform der -in ek.der -noout
enrol k alice
"$PYTHON" -c 'import sys; sys.stdout.buffer.write(sys.stdin.buffer.read().replace(b"\2\4\0\0\0\6", b"\2\4\0\0\0\7"))' \
  <ek.der >changed.der
fails cmp -s ek.der changed.der
request k --endorsement-certificate changed.der >changed
rejects unknown-root challenge --account alice changed
cp issuer.pem roots.pem
challenge --account alice k.request
rejects unknown-root challenge --account alice changed
