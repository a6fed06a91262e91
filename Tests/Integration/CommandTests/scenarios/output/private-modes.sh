#!/usr/bin/env bash
# A file that holds a secret is private, even where it replaces one that was not.
keys k
umask 022
touch plain
enclave encrypt -k k message -o box
enclave decrypt -k k box -o plain --force
enclave agree -k k --public-key k.pub --raw -o shared
stat -c %a box plain shared | is 644 600 600
