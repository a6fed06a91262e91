#!/usr/bin/env bash
# An OTP alone vouches only for an account's first enrollment.
tokens alice 1 2 3
enclave key create second
request k --otp-file alice.1 | challenge | respond k >first
request second --otp-file alice.2 | challenge | respond second >overtaken
accept first >k.id
request second --otp-file alice.3 >later
rejects already-enrolled accept overtaken
rejects already-enrolled challenge later
CLOCK=+31d rejects already-enrolled challenge later
verifier revoke "$(<k.id)"
rejects already-enrolled challenge later
challenge --account alice later | respond second | accept
