#!/usr/bin/env bash
# own-root.sh FOLDER: a root that another machine's k.request brings along counts only once the verifier is given it.
der() { openssl x509 -in "$1" -outform der; }
chain=$({ der "$1/issuer.pem" && der "$1/roots.pem"; } | base64url)
jq --arg chain "$chain" '.endorsementChain = $chain' "$1/k.request" >own-root
rejects unknown-root challenge --account alice own-root
cat "$1/roots.pem" >>roots.pem
challenge --account alice own-root
