#!/usr/bin/env bash
# A revoked key is refused for good.
enclave key create spare
enrol spare alice
enrol k alice
sign k >before
answer k alice
verifier revoke "$(<k.id)"
verifier revoke "$(<k.id)"
rejects revoked check before
rejects revoked accept k.response
rejects revoked challenge --account alice k.request
sign spare | check
verifier list --json | jq -c '[.enrollments[] | [.state, .revoked != null]] | sort' |
  is '[["active",false],["revoked",true]]'
# By then all that can be pruned has been.
CLOCK=+400d enrol spare alice
CLOCK=+400d rejects revoked challenge --account alice k.request
# An ID can start with a dash, and is then no flag.
for id in nobody "-$(printf 'A%.0s' {1..42})"; do refuses 3 -- verifier revoke "$id"; done
