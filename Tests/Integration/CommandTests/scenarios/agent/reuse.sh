#!/usr/bin/env bash
# One answer covers one key, operation and socket, and a lock, a new passcode or the time ends it.
with_passcode
enclave key create second --require passcode
enclave encrypt -k each message >sealed
answering right
serve once
for _ in 1 2; do through once sign -k each message >sig; done
was_asked 2
fails grep -q 'also lets' last-asked

serve a --reuse 1h --ssh-socket agent.sock
signers=()
for _ in {1..5}; do
  through a sign -k each message >/dev/null &
  signers+=($!)
done
for signer in "${signers[@]}"; do wait "$signer"; done
was_asked 1
has 'also lets any program at this socket sign with this key for 1 hour' 'enclave" (pid ' <last-asked
through a sign -k each --no-prompt message >sig
through a sign -k second message >sig
was_asked 1
for _ in 1 2; do through a decrypt -k each sealed | cmp - message; done
was_asked 1
for _ in 1 2; do agent_signs each; done
was_asked 1
has 'ssh-keygen" (pid ' <last-asked

enclave lock
through a sign -k each message >sig
was_asked 1
enclave lock 2>&1 | has 'no longer reuse'
refuses 6 -- through a sign -k each --no-prompt message

through a sign -k each message >sig
enclave passcode change --passcode-file right --new-passcode-file new
cp new answer
through a sign -k each message >sig
was_asked 2
tpm_property LOCKOUT_COUNTER | is 0

ENCLAVE_REUSE=1s serve brief
through brief sign -k each message >sig
sleep 1
through brief sign -k each message >sig
was_asked 2
