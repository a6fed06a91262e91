#!/usr/bin/env bash
# The file of a secret that an item or a wallet would never ask for is refused, and no other.
with_passcode
store() { enclave secret set --service s --account "$@" message; }
refuses 2 '--require password' -- store a --password-file new
refuses 2 '--require passcode' -- store a --passcode-file right
refuses 2 '--require password' -- store a --require passcode --password-file new
enclave secret list | is_empty
store a
refuses 2 '"s/a"' -- store a --password-file new
refuses 2 '"s/a"' -- store a --passcode-file right

enclave secret export -o export --backup-password-file new
refuses 2 'Leave out' -- enclave secret import export --backup-password-file new --password-file new --force
enclave secret import export --backup-password-file new --passcode-file right --force

store b --require passcode
store b --passcode-file right
store c --accessible when-unlocked --passcode-file right
store d --require password --password-file new
store d --password-file new
# Reading protects nothing, so one set of flags serves for every item.
enclave secret get --service s --account b --require passcode --passcode-file right --password-file new | is hello
enclave secret exec A=s/a --accessible always --passcode-file right -- printenv A | is hello

enclave wallet create w message --require none --no-recovery
refuses 2 '--require password' -- enclave wallet rekey w --password-file new
enclave wallet rekey w --passcode-file right
refuses 2 '--require passcode' -- enclave wallet rekey w --new-passcode-file right
enclave wallet rekey w --require passcode --passcode-file right
enclave wallet rekey w --passcode-file right
