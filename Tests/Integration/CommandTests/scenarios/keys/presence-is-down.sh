#!/usr/bin/env bash
# A presence service that is installed but down makes no key that would take the passcode alone for good.
# Needs: mounts
with_passcode
"$PYTHON" -c 'import socket; socket.socket(socket.AF_UNIX).bind("dead")'
ENCLAVE_PRESENCE_SOCKET=dead refuses 8 'not running' '--require passcode' -- enclave key create k --require user-presence

# After a boot with its socket unit off, only its other files are there.
mount -t tmpfs none /run
mount -t tmpfs none /usr/share
unset ENCLAVE_PRESENCE_SOCKET
mkdir -p /run/systemd/system /usr/share/polkit-1/actions
enclave key create uninstalled --require user-presence --json | jq .presenceBranch | is false
touch /usr/share/polkit-1/actions/org.swift-tpm-enclave.approve.policy
refuses 8 'not running' -- enclave key create k --require user-presence
refuses 8 'not running' -- enclave wallet create w message --no-recovery --passcode-file right
test ! -e "$(key_file k)" -a ! -e w
