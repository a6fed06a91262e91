"""One wrong secret in a file costs one try, however many keys are asked for at once."""

from agent_client import refuse_at_once
from scenario import shell

shell("with_passcode; start_agent --passcode-file wrong --password-file wrong")
for tries, (rule, flags) in enumerate(
    (("passcode", ""), ("password", "--password-file new")), start=1
):
    names = [f"{rule}{number}" for number in range(6)]
    for name in names:
        shell(f"enclave key create {name} --require {rule} {flags}")
    refuse_at_once(names * 2)
    assert int(shell("tpm_property LOCKOUT_COUNTER")) == tries, rule
