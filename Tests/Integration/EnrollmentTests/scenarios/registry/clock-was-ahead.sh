#!/usr/bin/env bash
# A registry that ran with a clock that was ahead takes new requests once it is put right, and no old one.
enclave key create other
enrol k alice
enrol other bob
sign k >before
check before
CLOCK=+480h sign k >ahead
CLOCK=+480h check ahead
CLOCK=+481h sign k | CLOCK=+481h check
CLOCK=+481h answer other bob

CLOCK=+30 sign k | check
sign other | check
rejects stale check before
CLOCK=+480h refuses 1 "forgotten this key's requests" -- check ahead
rejects challenge-expired accept other.response

verifier rewind --allow-replays --json | jq .rewound | is false
CLOCK=+480h rejects stale check ahead
# Release 1 reads only version 1, and would overlook the spans.
sqlite3 registry "select hex(substr(value, 1, 1)) from records where key = 'pruned/requests'" | is 02
