#!/usr/bin/env bash
# An askpass program gets nothing that a dialog would read as markup or as an escape.
with_passcode
cat >askpass <<'END'
#!/bin/sh
printf '%s\n' "$1" >asked
cat right
END
chmod +x askpass
ENCLAVE_NO_PROMPT=0 ENCLAVE_ASKPASS=$PWD/askpass enclave sign -k each message -o sig --reason 'AT&T <!-- \074b \0 C:\x'
has 'Reason: AT＆T ＜!-- ＼074b ＼0 C:\x' <asked
