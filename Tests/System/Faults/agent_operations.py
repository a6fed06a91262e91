"""`enclave agent`, on its socket and as the Secret Service. The faults strike the agent, and not its client."""

import json
import signal
from contextlib import closing
from subprocess import CompletedProcess

from harness import secret_service
from harness.bus import Bus
from harness.processes import PATIENCE, accepts, until
from judge import INPUT_OUTPUT, UNAVAILABLE
from key_operations import encrypting_to
from operation import Operation
from peers import PAYLOAD, demand_equal, demand_signature, is_new, rows
from secret_operations import DATABASE, FILL, ITEM, OTHER, changing
from worlds import NEW, OLD, PASSCODE


def serving(machine, line, is_ready, ask, recovers):
    """Has a new agent answer `ask`, and ends as the command would have."""
    with machine.start(machine.words(line)) as agent:
        try:
            until(lambda: agent.poll() is not None or is_ready(), "the agent")
            result = ask() if agent.poll() is None else None
            if result and result.returncode and not machine.is_killing:
                machine.relent()
                # The same process must recover. Its timeout may be too short for a busy machine.
                until(recovers, "the agent to recover")
        finally:
            agent.terminate()
        _, said = agent.communicate(timeout=PATIENCE)
    if not result:
        return CompletedProcess([], agent.returncode, b"", said)
    if agent.returncode == -signal.SIGKILL and result.returncode:
        demand_equal(result.returncode, UNAVAILABLE)
        result.returncode = agent.returncode
    else:
        assert agent.returncode == 0 or machine.is_killing, f"the agent says {said}"
    return result


def through_socket(line, probe=None):
    """`probe` is a read, for an operation that a second try would finish."""

    def run(machine):
        path = machine.root / "agent"

        def ask(line):
            words = [machine.program, "--json", *line.split(), "--agent", path]
            return machine.execute(words, LD_PRELOAD="")

        def recovers():
            again = ask(probe or line)
            return again.returncode == 0 and (not probe or again.stdout == OLD)

        agent = f"agent --socket {path} {PASSCODE}"
        return serving(
            machine, agent, lambda: accepts(path), lambda: ask(line), recovers
        )

    return run


def start_bus(machine):
    machine.bus = machine.cleanup.enter_context(Bus(machine, machine.root / "bus"))
    machine.variables |= machine.bus.variables


def as_command(call):
    """Any other error than these two might be taken for an absence."""
    try:
        return CompletedProcess([], 0, call() or b"", b"")
    except secret_service.Refusal as refusal:
        if refusal.name not in (secret_service.FAILED, secret_service.NO_REPLY):
            raise
        is_away = refusal.name == secret_service.NO_REPLY or "TPM" in refusal.message
        status = UNAVAILABLE if is_away else INPUT_OUTPUT
        error = {"error": {"status": status, "message": refusal.message}}
        return CompletedProcess([], status, b"", json.dumps(error).encode())


def on_bus(call, other=OLD):
    def run(machine):
        machine.bus.wait_until_vacant()
        with closing(secret_service.Client(machine.bus.address)) as client:

            def recovers():
                again = as_command(lambda: client.read("other"))
                return again.returncode == 0 and again.stdout == (other or b"")

            def ask():
                return as_command(lambda: call(client))

            line = "agent --secret-service"
            return serving(machine, line, machine.bus.owner, ask, recovers)

    return run


def fill_collection(machine):
    def fill(client):
        for name in ("item", "other"):
            client.store(name, OLD)

    demand_equal(on_bus(fill)(machine).returncode, 0)


def changing_item(name, call, old, new):
    def is_done(machine):
        found = []
        reading = on_bus(lambda it: found.extend(map(it.read, ("item", "other"))))
        result = reading(machine)
        assert result.returncode == 0, f"the items then give {result.stderr}"
        if any(found):
            rows((machine / DATABASE).read_bytes(), "items")
        return is_new(tuple(found), old, new)

    return Operation(
        f"secret service: {name}",
        on_bus(call, other=old[1]),
        is_done=is_done,
        touches=(DATABASE + "*",),
        prepare=(start_bus, fill_collection) if any(old) else (start_bus,),
    )


def signing(key):
    return Operation(
        f"agent: sign, {key}",
        through_socket(f"sign -k {key} payload"),
        lambda machine, output: demand_signature(machine, key, output),
    )


def operations():
    both, probe = (OLD, OLD), f"secret get {OTHER}"
    for key in ("plain", "passcode", "unlocked"):
        yield signing(key)
    yield Operation(
        "agent: decrypt",
        through_socket("decrypt -k plain message"),
        lambda _, output: demand_equal(output, PAYLOAD),
        prepare=(encrypting_to("plain"),),
    )
    yield Operation(
        "agent: secret get",
        through_socket(f"secret get {ITEM}"),
        lambda _, output: demand_equal(output, OLD),
        prepare=FILL,
    )
    setting = through_socket(f"secret set {ITEM} new", probe)
    yield changing("agent: secret set", setting, both, (NEW, OLD))
    deleting = through_socket(f"secret delete {ITEM}", probe)
    yield changing("agent: secret delete", deleting, both, (None, OLD))

    def store(client):
        client.store("item", NEW)

    yield changing_item("store, the first", store, (None, None), (NEW, None))
    yield changing_item("store, again", store, both, (NEW, OLD))
    yield changing_item("delete", lambda it: it.delete("item"), both, (None, OLD))
    yield Operation(
        "secret service: read",
        on_bus(lambda client: client.read("item")),
        lambda _, output: demand_equal(output, OLD),
        prepare=(start_bus, fill_collection),
    )
