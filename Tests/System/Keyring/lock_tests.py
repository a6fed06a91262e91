"""Collections that lock, and the prompts that unlock them."""

from pathlib import Path

from client import ABSENT, IS_LOCKED, LOGIN, NONE, ROOT, Refusal, refused, same
from harness.machine import expect
from harness.processes import until

PERSONAL = f"{ROOT}/collection/personal"


def locked_collection(world):
    """Gives a client, the collection and its one item."""
    world.set_passcode()
    client = world.serve()
    work = client.create_collection("Work")
    item = client.store({"a": "1"}, b"value", work)
    same(client.read(item), b"value")
    world.ok("lock")
    return client, work, item


def is_locked(client, collection, item):
    locked = client.get(collection, "Collection.Locked")
    same(client.get(item, "Item.Locked"), locked)
    assert item in client.search()[locked]
    if locked:
        with refused(IS_LOCKED):
            client.read(item)
    else:
        same(client.read(item), b"value")
    return locked


def test_a_locked_collection_answers_searches_and_refuses_the_rest(world):
    client, work, item = locked_collection(world)
    free = client.store({"a": "1"}, b"free")
    for connect in (world.connect, world.restart):
        client = connect()
        assert is_locked(client, work, item)
        same(client.search(a="1"), ([free], [item]))
        same(client.search_in(work, a="1"), [item])
        same(client.get(work, "Collection.Items"), [item])
    with refused(IS_LOCKED):
        client.store({"a": "1"}, b"other", work)
    with refused(IS_LOCKED):
        client.write(item, b"other")
    with refused(IS_LOCKED):
        client.set(item, "Item.Attributes", "a{ss}", {})
    for path, member in ((item, "Item.Delete"), (work, "Collection.Delete")):
        with refused(IS_LOCKED):
            client.call(path, member)
    # The specification lets GetSecrets leave out what is locked.
    try:
        same(client.read_all(free, item), {free: b"free"})
    except Refusal as refusal:
        same(refusal.name, IS_LOCKED)
    same(world.prompts(), [])
    world.unlock()
    assert not is_locked(client, work, item)


def test_a_prompt_unlocks_the_home(world):
    client, work, item = locked_collection(world)
    world.answer()
    unlocked, prompt = client.service("Unlock", "ao", [LOGIN, item])
    same((unlocked, world.prompts()), ([LOGIN], []))
    dismissed, unlocked = client.prompt(prompt)
    assert not dismissed and item in unlocked, unlocked
    client.hears(ROOT, "CollectionChanged", work)
    assert not is_locked(world.connect(), work, item)
    same(client.service("Unlock", "ao", [work]), ([work], NONE))
    with refused(*ABSENT):
        client.prompt(prompt)
    same(len(world.prompts()), 1)


def test_lock_locks_the_home_but_not_the_login_collection(world):
    client, work, item = locked_collection(world)
    free = client.store({}, b"value")
    world.ok("key create guarded --accessible when-unlocked --passcode-file passcode")
    world.unlock()
    world.ok("sign -k guarded", data=b"message")
    same(client.settle(*client.service("Lock", "ao", [LOGIN, work])), [work])
    client.hears(ROOT, "CollectionChanged", work)
    assert is_locked(client, work, item) and not is_locked(client, LOGIN, free)
    expect(world.run("sign -k guarded", data=b"message"), 6)


def test_a_reboot_locks(world):
    client, work, item = locked_collection(world)
    free = client.store({}, b"value")
    world.unlock()
    world.stop()
    world.tpm.reboot()
    # A reboot also empties the folder of tokens.
    world.tool("find run -mindepth 1 -delete")
    client = world.serve()
    assert is_locked(client, work, item) and not is_locked(client, LOGIN, free)


def test_a_collection_made_before_the_passcode_locks_after_it(world):
    client = world.serve()
    work = client.create_collection("Work")
    item = client.store({}, b"value", work)
    assert not is_locked(client, work, item)
    world.set_passcode()
    assert not is_locked(client, work, item)
    world.ok("lock")
    assert is_locked(client, work, item)


def test_a_dismissed_prompt_leaves_it_locked(world):
    client, work, item = locked_collection(world)
    prompt = client.ask_to_unlock(work)
    client.call(prompt, "Prompt.Dismiss")
    same((client.hears(prompt, "Completed")[0], world.prompts()), (True, []))

    same(client.prompt(client.ask_to_unlock(work))[0], True)
    same((len(world.prompts()), world.tpm.tries_spent()), (1, 0))

    world.answer("a wrong passcode")
    same(client.prompt(client.ask_to_unlock(work))[0], True)
    same((len(world.prompts()), world.tpm.tries_spent()), (2, 1))
    assert is_locked(client, work, item)

    world.answer()
    same(client.prompt(client.ask_to_unlock(work)), (False, [work]))


def show_prompt(world, client, path):
    """Gives the prompt, and the process that asks, which waits until the file `hold` goes."""
    world.hold_prompts()
    prompt = client.ask_to_unlock(path)
    client.call(prompt, "Prompt.Prompt", "s", "")
    (asker,) = until(world.prompts, "the prompt")
    return prompt, Path(f"/proc/{asker}")


def test_others_are_served_while_a_prompt_is_up(world):
    client, work, _ = locked_collection(world)
    prompt, _ = show_prompt(world, client, work)
    for each in (client, world.connect()):
        same(each.read(each.store({}, b"free")), b"free")
    world.answer()
    (world / "hold").unlink()
    client.hears(prompt, "Completed", False, ("ao", [work]))


def test_dismiss_takes_down_a_prompt_that_is_up(world):
    client, work, item = locked_collection(world)
    prompt, asker = show_prompt(world, client, work)
    client.call(prompt, "Prompt.Dismiss")
    same(client.hears(prompt, "Completed")[0], True)
    until(lambda: not asker.exists(), "the askpass program to end")
    assert is_locked(client, work, item)


def test_a_client_that_leaves_takes_its_prompt_down(world):
    client, work, item = locked_collection(world)
    _, asker = show_prompt(world, client, work)
    client.close()
    until(lambda: not asker.exists(), "the askpass program to end")
    assert is_locked(world.connect(), work, item)


def test_sigterm_ends_the_agent_while_a_prompt_is_up(world):
    client, work, _ = locked_collection(world)
    show_prompt(world, client, work)
    same(world.stop(), 0)


def test_a_prompt_is_its_clients(world):
    client, work, _ = locked_collection(world)
    world.answer()
    prompt, other = client.ask_to_unlock(work), world.connect()
    for request in (("Prompt.Prompt", "s", ""), ("Prompt.Dismiss",)):
        with refused():
            other.call(prompt, *request)
    same(world.prompts(), [])
    same(client.prompt(prompt), (False, [work]))


def test_a_collection_that_needs_a_person_unlocks_for_one_client(world):
    world.set_passcode()
    world.ok("secret collection personal --require passcode --passcode-file passcode")
    world.answer()
    client, other = world.serve(), world.connect()
    same(client.prompt(client.ask_to_unlock(PERSONAL)), (False, [PERSONAL]))
    item = client.store({}, b"value", PERSONAL)
    assert not is_locked(client, PERSONAL, item) and is_locked(other, PERSONAL, item)
    same(len(world.prompts()), 1)
    world.answer("a wrong passcode")
    same(other.prompt(other.ask_to_unlock(item))[0], True)
    assert is_locked(other, PERSONAL, item)
    world.answer()
    same(other.prompt(other.ask_to_unlock(item)), (False, [item]))
    assert not is_locked(other, PERSONAL, item)
    world.ok("lock")
    assert is_locked(client, PERSONAL, item) and is_locked(other, PERSONAL, item)


def test_the_command_changes_a_served_collection_and_its_items(world):
    world.set_passcode()
    client = world.serve()
    world.ok("secret collection personal --default --require none --label", "My own")
    same(client.alias("default"), PERSONAL)
    item = client.store({}, b"value")
    world.ok("lock")
    assert not is_locked(client, PERSONAL, item)
    world.unlock()
    world.ok(
        "secret collection personal --accessible when-unlocked --passcode-file passcode"
    )
    same([row["accessible"] for row in world.listed()], ["when-unlocked"])
    same(client.get(PERSONAL, "Collection.Label"), "My own")
    assert not is_locked(client, PERSONAL, item)
    world.ok("lock")
    assert is_locked(client, PERSONAL, item)
    expect(world.run("secret collection personal --require password"), 2)


def test_a_prompt_that_cannot_be_shown_is_not_taken_for_absence(world):
    locked_collection(world)
    (world / "askpass").unlink()
    result = world.execute(["secret-tool", "lookup", "a", "1"])
    assert result.returncode != 0 and b"locked" in result.stderr, result


def test_deleting_the_default_collection_leaves_its_rules(world):
    world.set_passcode()
    client = world.serve()
    work = client.create_collection("Work")
    client.service("SetAlias", "so", "default", work)
    same(client.get(ROOT, "Service.Collections"), [work])
    for collection in (work, LOGIN):
        client.call(collection, "Collection.Delete")
        item = client.store({}, b"value")
        world.ok("lock")
        assert is_locked(client, LOGIN, item)
        world.unlock()
