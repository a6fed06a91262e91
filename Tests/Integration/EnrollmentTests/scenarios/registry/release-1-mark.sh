#!/usr/bin/env bash
# The mark that release 1 left in the future is named, and is lowered only by a command that names the risk.
enrol k alice
"$PYTHON" - <<'END'
import hashlib, sqlite3, time
key = "pruned/requests"
body = b"\1\1\0\10" + (int(time.time()) + 480 * 3600).to_bytes(8, "big")
with sqlite3.connect("registry") as registry:
    value = body + hashlib.sha256(key.encode() + body).digest()
    registry.execute("insert into records values (?, ?, null)", (key, value))
END
sign k >early
refuses 1 'clock was ahead' 'verifier rewind' -- check early
CLOCK=+481h sign k | CLOCK=+481h check
refuses 2 --allow-replays -- verifier rewind
rejects stale check early

CLOCK=+10 verifier rewind --allow-replays --json | jq .rewound | is true
rejects stale check early
CLOCK=+30 sign k | check
CLOCK=+10 verifier rewind --allow-replays --json | jq .rewound | is false
