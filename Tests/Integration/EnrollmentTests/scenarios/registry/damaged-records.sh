#!/usr/bin/env bash
# A record that cannot be read is named, refuses what rests on it, and blocks nothing else.
for name in other third; do enclave key create $name; done
enrol k alice
enrol other bob
tokens alice,bob,carol 1 2
damage() { sqlite3 registry "update records set value = 'damaged' where key like '$1%'"; }
count() { sqlite3 registry "select count(*) from records where key like '$1%'"; }
sign k >spent
check spent
sign other >revoked
verifier revoke -- "$(<other.id)"
bobs_token=$(cut -d, -f2 bob.csv)
for record in seen/ account/ "enrollment/$(<other.id)" "token/$bobs_token"; do damage "$record"; done

verifier list 2>warnings | wc -l | is 3
has "enrollment/$(<other.id)" "token/$bobs_token" seen/ account/ <warnings
verifier list --json | jq -c '[.enrollments, .tokens, .unreadable | length], (.unreadable | map(.error.code) | unique)' |
  is '[1,2,5]' '["malformed-input"]'
refuses 10 seen/ -- check spent
refuses 10 enrollment/ -- check revoked
request other >again
refuses 10 enrollment/ -- challenge --account bob again
refuses 10 token/ -- verifier check-otp bob.1
refuses 10 token/ -- verifier add-token --account bob bob.csv
verifier revoke "$(cut -d, -f2 carol.csv)"

# A damaged account has still had its first enrollment, and its next one mends it.
request third --otp-file alice.1 >vouched
rejects already-enrolled challenge vouched
enrol third alice
verifier list --json | jq '.unreadable | length' | is 4

# Pruning passes over the damaged request, and over what should never have had an expiry.
sqlite3 registry "update records set expiry = 1 where key like 'token/%'"
CLOCK=+5 sign k | check
CLOCK=+2h sign k | CLOCK=+2h check
count seen/ | is 2
count token/ | is 3
refuses 10 seen/ -- check spent

damage "spans/$(<k.id)"
export CLOCK=+3h
sign k >blocked
refuses 10 spans/ -- check blocked
sign third | check

damage pruned/
sign third >blocked
refuses 10 pruned/requests 'verifier rewind' -- check blocked
answer third alice
verifier rewind --allow-replays
CLOCK=+181m sign third | check
