"""One of the processes. It owns its names, so it knows what each must hold."""

import signal
import traceback
from collections import Counter
from dataclasses import dataclass

import signed_requests
from keys import Keys, lend_to_ssh_agent
from migrations import Migrations
from passcode import PasscodeHome
from runner import Runner
from servers import sign_by_ssh_agent
from stores import Keyring, Notes, Secrets, Wallets

SHARED_KEY = "shared"


@dataclass
class Outcome:
    operations: Counter
    events: Counter
    survivors: Counter
    failure: str | None = None


def hung(*_):
    raise TimeoutError("An operation hangs.")


def work(runner: Runner, count, signer, progress, wait_for_calm):
    signal.signal(signal.SIGALRM, hung)
    keys, home = Keys(runner), PasscodeHome(runner)
    secrets, notes, wallets = Secrets(runner), Notes(runner), Wallets(runner)
    items, migrations = Keyring(runner), Migrations(runner)
    mix = {
        lambda: sign_by_ssh_agent(runner, signer.key): 64,
        lambda: lend_to_ssh_agent(runner): 1,
        lambda: signer.sign(runner): 19,
        keys.use: 12,
        keys.rotate: 2,
        keys.create_or_delete: 3,
        home.step: 6,
        secrets.step: 10,
        items.step: 10,
        migrations.step: 1.5,
        notes.step: 8,
        wallets.step: 3,
        lambda: signed_requests.send(runner, SHARED_KEY): 2,
    }
    outcome = Outcome(runner.operations, runner.events, Counter())
    try:
        while runner.operations.total() < count:
            runner.random.choices(list(mix), mix.values())[0]()
            progress(runner.operations.total())
        signal.alarm(0)
        wait_for_calm()
        for part in (keys, home, secrets, items, notes, wallets):
            outcome.survivors.update(part.audit())
    except Exception:  # noqa: BLE001
        outcome.failure = "\n".join([traceback.format_exc(), *runner.recent])
        print(f"FAILED in {runner.name}:\n{outcome.failure}", flush=True)
    signal.alarm(0)
    return outcome
