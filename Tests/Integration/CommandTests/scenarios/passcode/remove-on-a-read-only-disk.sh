#!/usr/bin/env bash
# `passcode remove` fails before it destroys the keys, or else says that it has destroyed them.
# Needs: mounts
with_passcode
mkdir disk
mount -t tmpfs -o size=1m none disk
cp -a "$ENCLAVE_HOME" disk/home
mount -o remount,bind,ro disk
refuses 11 disk/home -- enclave passcode remove --yes --home disk/home
enclave sign -k each message --passcode-file right >signature

# A mount point cannot be unlinked, which nothing shows beforehand.
mount --bind "$ENCLAVE_HOME/passcode.pem" "$ENCLAVE_HOME/passcode.pem"
refuses 11 'has been removed' destroyed -- enclave passcode remove --yes
