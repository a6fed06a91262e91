"""A self-test that was killed is cleaned up by the next, and a TPM's refusal is reported by its command and code."""

import json

from bus import relay, run
from harness.messages import message
from harness.relay import forward, instead
from scenario import shell

ECDH, POLICY_NV = 0x154, 0x149
INDICES = "tpm2_getcap handles-nv-index"

with relay(forward) as bus:
    report = json.loads(run("selftest --json").stdout)
codes = [item.code for item in bus.exchanges]
counts = {row["name"]: row["count"] for row in report["commands"]}
assert report["passed"] and counts["ECDH_ZGen"] == codes.count(ECDH) > 5, report

with_fault = '"$REPOSITORY/Tests/Support/tpm-relay"'
middle = codes.index(POLICY_NV) + 30
shell(f"fails {with_fault} --at {middle} --do kill -- enclave selftest")
shell(f"{INDICES} | wc -l | is 3")

# Another TPM's run must not throw the record away.
shell(
    'enclave simulator exec -- enclave selftest --home "$ENCLAVE_HOME"'
    f"; enclave selftest; {INDICES} | is_empty"
    '; find "$ENCLAVE_HOME" -mindepth 1 | is_empty'
    "; tpm_property LOCKOUT_COUNTER | is 0"
)


with relay(instead(message(0x143)), code=ECDH):
    result = run("selftest")
assert result.returncode == 8 and b"0x143 from ECDH_ZGen" in result.stdout, result
assert b"In 'sign and decrypt'" in result.stderr, result
shell(f"{INDICES} | is_empty")
