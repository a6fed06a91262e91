"""A key is loaded only once its policy is satisfied, and a stranger in its parent's place still costs no try."""

from bus import POLICY_SECRET, relay, run
from harness.relay import forward
from scenario import shell

LOAD, SIGN = 0x157, 0x15D
USES = ["sign -k unlocked message", "sign -k each message --passcode-file right"]

shell("with_passcode")
for use in USES:
    with relay(forward) as bus:
        assert run(use).returncode == 0
    codes = [item.code for item in bus.exchanges]
    assert codes.index(POLICY_SECRET) < codes.index(LOAD) == codes.index(SIGN) - 1

# Each has a password and lacks noDA, so a load under it would count as a wrong guess.
for kind in ("ecc256:aes128cfb", "rsa2048:aes128cfb"):
    shell(
        f"tpm2_evictcontrol -Q -c 0x81000001; tpm2_createprimary -Q -G {kind} -p theirs -c p"
        "; tpm2_evictcontrol -Q -c p 0x81000001; tpm2_flushcontext -t"
    )
    for use in USES:
        result = run(use)
        assert result.returncode == 0, result
shell("tpm_property LOCKOUT_COUNTER | is 0; no_leftovers")
