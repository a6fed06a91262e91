"""Whatever carries the passcode is salted to the parent that the home recorded, whichever parent a key names."""

from bus import POLICY_SECRET, START_SESSION, relay, run
from harness.relay import forward
from scenario import shell

RSA_ROOT = "tpm2_createprimary -Q -G rsa2048:aes128cfb -c p -a 'fixedtpm|fixedparent|sensitivedataorigin|userwithauth|restricted|decrypt|noda'"
STORE = "tpm2_evictcontrol -Q -c p 0x81000001; tpm2_flushcontext -t"
shell("with_passcode; tpm2_readpublic -Q -c 0x81000001 -n ours")
shell(f"tpm2_evictcontrol -Q -c 0x81000001; {RSA_ROOT}; {STORE}")

# The recorded parent is derived again, and a new key goes under it.
shell("enclave key create later --require passcode")
shell("tpm2_readpublic -Q -c 0x81000002 -n again; cmp ours again")
shell("enclave key show later | has 0x81000002")

# A key from a home that shares the passcode, and that recorded the other parent.
shell(
    '"$PYTHON" -B "$REPOSITORY/Tests/Integration/CommandTests/scenarios/parts/reparent.py" "$ENCLAVE_HOME/passcode.pem" other'
    "; enclave --home other key create foreign --require passcode"
    "; enclave --home other key show foreign | has 0x81000001"
    '; cp other/keys/foreign.pem "$(key_file foreign)"'
)
with relay(forward) as bus:
    assert run("sign -k foreign message --passcode-file right").returncode == 0
starts = [item.command for item in bus.exchanges if item.code == START_SESSION]
assert {command[10:14].hex() for command in starts} == {"81000002"}

# Where the recorded parent cannot be had, the passcode is not sent at all.
shell("tpm2_evictcontrol -Q -c 0x81000002; tpm2_changeauth -c owner secret")
with relay(forward) as bus:
    result = run("sign -k foreign message --passcode-file right")
assert result.returncode == 9 and b"--owner-password-file" in result.stderr, result
assert b"move passcode.pem" in result.stderr, result
assert POLICY_SECRET not in [item.code for item in bus.exchanges]
