#!/usr/bin/env bash
# An expired certificate is refused with its date, unless a flag accepts it. The flag excuses nothing else.
# TPM: online
end=$(date -u +%FT%TZ -d "$(openssl x509 -inform der -in expired.der -noout -enddate | cut -d= -f2)")
cat expired.der issuer.pem >expired
request k --endorsement-certificate expired >old
refuses 1 "endorsement certificate expired at $end" --allow-expired-certificates -- challenge --account alice old
challenge --account alice --allow-expired-certificates old | respond k | accept

request k --endorsement-certificate chain.pem >current
CLOCK=+400d rejects certificate-expired challenge --account alice current
CLOCK=+400d challenge --account alice --allow-expired-certificates current
CLOCK=-40d refuses 1 'not valid until' -- challenge --account alice --allow-expired-certificates current

"$PYTHON" -c 'import sys; d = sys.stdin.buffer.read(); sys.stdout.buffer.write(d[:-1] + bytes([d[-1] ^ 1]))' \
  <expired.der | cat - issuer.pem >spoilt
request k --endorsement-certificate spoilt >unsigned
CLOCK=+400d rejects unknown-root challenge --account alice unsigned
CLOCK=+400d rejects unknown-root challenge --account alice --allow-expired-certificates unsigned
