#!/usr/bin/env bash
# An agent that is absent, killed, stopped or of another kind is an error, and never an empty list.
keys k
refuses 8 'cannot be reached' 'enclave agent' -- through absent key list
serve a
kill -STOP "$(<a.pid)"
refuses 8 'did not answer' -- through a key list --timeout 200ms
kill -KILL "$(<a.pid)"
wait "$(<a.pid)" || true
refuses 8 'cannot be reached' -- through a key list
refuses 8 'cannot be reached' -- through a secret list
refuses 8 'cannot be reached' -- through a secret get --service s --account a
refuses 125 'cannot be reached' -- through a secret exec A=s/a -- true

serve a --ssh-socket ssh.sock
refuses 4 'Another program is listening' -- enclave agent --socket a.sock
refuses 8 'not the one for SSH' -- through ssh key list
refuses 3 'no key named "absent"' -- enclave agent --socket b.sock -k absent
refuses 2 'a day at most' -- enclave agent --socket b.sock --reuse 2d
refuses 2 'only on a confined socket' -- enclave agent --socket b.sock --allow-user 1234
refuses 2 'no user' -- enclave agent --socket b.sock -k k --allow-user nobody-at-all
refuses 2 'thumbprint' -- enclave agent --socket b.sock --wallet w

through a sign -k k message >sig
kill "$(<a.pid)"
wait "$(<a.pid)"
fails test -e a.sock -o -e ssh.sock -o -e b.sock
no_leftovers
