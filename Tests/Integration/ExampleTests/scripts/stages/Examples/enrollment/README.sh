# shellcheck shell=bash
# The page starts a server, which must not outlive a failure.

server=
trap 'kill "$server" 2>/dev/null || true' EXIT
