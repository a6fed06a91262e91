"""After `passcode change` is killed at any step, exactly one passcode works."""

from interruption import check_aftermath, indices, kills, ok, run
from scenario import shell

shell("with_passcode")
shell("tpm2_dictionarylockout --setup-parameters --max-tries 500")
old, new, before = "right", "new", indices()


def swap():
    global old, new
    old, new = new, old


def change():
    return f"passcode change --passcode-file {old} --new-passcode-file {new}"


outcomes = set()
for _ in kills(change, swap):
    statuses = [
        run(f"sign -k each message --passcode-file {name}") for name in (old, new)
    ]
    assert sorted(statuses) == [0, 5], statuses
    outcomes.add(statuses[0])
    if statuses[0]:
        swap()
    ok("sign -k first message", f"sign -k unlocked message --passcode-file {old}")
    assert indices() == before
check_aftermath(outcomes, spends_tries=True)
