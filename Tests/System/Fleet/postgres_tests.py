"""What only a server can do: ask for a password and TLS, crash, hang, and lose a connection."""

import signal
import socket
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

from harness import REPOSITORY
from harness.machine import expect
from harness.postgres import Cluster
from harness.processes import until
from world import AUDIENCE


def own_cluster(world, *settings):
    world.cluster = world.cleanup.enter_context(Cluster(world.folder, *settings))
    world.db = world.cluster.new_registry()
    return world.cluster


def test_a_password_in_the_url_is_refused_and_not_shown(world):
    host = f"127.0.0.1:{world.cluster.port}"
    for url, phrase in (
        (f"postgresql://test:hunter2@{host}/postgres", "holds a password"),
        (f"postgres://test:hunter2/x@{host}/postgres", "holds a password"),
        (f"postgresql://test@{host}/postgres?pass%77ord=hunter2", "holds a password"),
        (f"postgresql://test@{host}/postgres?sslpassword=hunter2", "holds a password"),
        (f"postgresql://test@{host}/postgres?pasword=hunter2", "libpq can read"),
        (f"postgresql://test@{host}/postgres&password=hunter2", "holds a password"),
        ("host=127.0.0.1 password=hunter2", "starts with postgresql://"),
        (f"postgress://test:hunter2@{host}/postgres", "starts with postgresql://"),
    ):
        world.db = url
        result = expect(world.attempt("admit --endorsement-key any"), 2, phrase)
        assert b"hunter2" not in result.stderr


def test_tls_the_password_file_and_the_variables_are_libpqs(world):
    for name in ("server", "stranger"):
        line = "openssl req -x509 -newkey ec -pkeyopt group:P-256 -nodes -subj /CN=127.0.0.1"
        world.tool(f"{line} -keyout {name}.key -out {name}.crt")
    files = (
        f"ssl_cert_file={world / 'server.crt'}",
        f"ssl_key_file={world / 'server.key'}",
    )
    cluster = own_cluster(world, "ssl=on", *files)
    cluster.sql(
        "create role bank login password 'open sesame'; create schema authorization bank"
    )
    world.db = "postgresql:///postgres?sslmode=verify-full"
    world.variables |= {
        "PGHOST": "127.0.0.1",
        "PGPORT": str(cluster.port),
        "PGUSER": "bank",
    }
    world.variables |= {"PGSSLROOTCERT": "server.crt", "PGPASSFILE": "passwords"}
    expect(world.attempt("list"), 8, "no password supplied")
    world.write("passwords", b"*:*:*:bank:open sesame\n").chmod(0o600)
    expect(world.attempt("list"), 3, "no registry")
    assert world.outcome("check-otp", data=world.token("alice")[0]) == "accepted"
    expect(
        world.attempt("list", PGSSLROOTCERT="stranger.crt"),
        8,
        "certificate verify failed",
    )


def test_a_later_releases_registry_is_left_alone(world):
    world.db = world.cluster.new_registry()
    otp = world.token("alice")[0]
    world.cluster.sql("update enclave_format set version = 2", world.db)
    before = world.rows()
    for line in ("list", "check-otp", "admit --endorsement-key p256"):
        assert world.outcome(line, data=otp) == "newer-format"
    assert world.rows() == before


def test_a_registry_that_cannot_be_used_is_not_called_absent(world):
    world.db = world.cluster.new_registry()
    world.token("alice")
    world.cluster.sql("create role outsider")
    result = world.run("verifier list --db", f"{world.db}%20-crole%3Doutsider")
    expect(result, 8, "may not use")
    world.cluster.sql("drop table enclave_format", world.db)
    expect(world.attempt("list"), 10, "damaged")


def test_sqlite_needs_no_libpq(world):
    world.token("alice")
    assert b"libsqlite3" in (loaded := world.attempt("list", LD_DEBUG="files").stderr)
    assert b"libpq" not in loaded


def test_a_crash_revives_nothing_and_accepts_nothing(world):
    # A verifier that left this setting alone would lose its last acceptances.
    cluster = own_cluster(world, "synchronous_commit=off", "wal_writer_delay=10s")
    world.enrol("k", "alice")
    requests, first = [world.signed("k") for _ in range(24)], []
    with ThreadPoolExecutor(3) as pool:
        for signed in requests:
            pool.submit(
                lambda signed: first.append((signed, world.check(signed))), signed
            )
        until(lambda: len(first) >= 8, "some to be accepted")
        cluster.crash()
    assert len(first) == len(requests)
    fresh = world.signed("k")
    expect(world.attempt(f"check {AUDIENCE}", data=fresh), 8, "Could not connect")
    cluster.start()
    for signed, earlier in first:
        allowed = {"accepted": ["replayed"], "unavailable": ["accepted", "replayed"]}
        assert world.check(signed) in allowed[earlier], earlier
    assert world.check(fresh) == "accepted"


def test_a_server_that_hangs_is_given_up(world):
    cluster = own_cluster(world)
    otp = world.token("alice")[0]
    cluster.signal(signal.SIGSTOP)
    assert world.outcome("check-otp --timeout 300ms", data=otp) == "timed-out"
    cluster.signal(signal.SIGCONT)
    with Cutter(cluster.port, b"COMMIT\0", "hang") as port:
        world.db, direct = world.db.replace(str(cluster.port), str(port), 1), world.db
        assert world.outcome("check-otp --timeout 2s", data=otp) == "timed-out"
        # The server gives up the locks of the verifier that it no longer hears from.
        world.db = direct
        assert world.outcome("check-otp --timeout 2m", data=otp) == "accepted"


def test_a_connection_cut_round_a_commit_accepts_nothing_twice(world):
    world.db = direct = world.cluster.new_registry()
    world.enrol("k", "alice")
    for moment, afterwards in (("before", "accepted"), ("after", "replayed")):
        signed = world.signed("k")
        with Cutter(world.cluster.port, b"COMMIT\0", moment) as port:
            world.db = direct.replace(str(world.cluster.port), str(port), 1)
            result = expect(
                world.attempt(f"check {AUDIENCE}", data=signed), 8, "not known whether"
            )
            assert not result.stdout
        world.db = direct
        assert [world.check(signed), world.check(signed)] == [afterwards, "replayed"]


class Cutter:
    """Relays to a port. It ends a connection `before` or `after` the server gets some words, or lets it `hang` there."""

    def __init__(self, port, words, moment):
        self.port, self.words, self.moment = port, words, moment
        self.sockets = [socket.create_server(("127.0.0.1", 0))]

    def __enter__(self):
        threading.Thread(target=self.accept, daemon=True).start()
        return self.sockets[0].getsockname()[1]

    def __exit__(self, *_):
        for each in self.sockets:
            with suppress(OSError):
                each.shutdown(socket.SHUT_RDWR)
            each.close()

    def accept(self):
        with suppress(OSError):
            while True:
                client = self.sockets[0].accept()[0]
                server = socket.create_connection(("127.0.0.1", self.port))
                self.sockets += [client, server]
                is_cut = threading.Event()
                for way in (self.ask, self.answer):
                    threading.Thread(
                        target=way, args=(client, server, is_cut), daemon=True
                    ).start()

    def ask(self, client, server, is_cut):
        with suppress(OSError):
            while (data := client.recv(65536)) and self.words not in data:
                server.sendall(data)
            is_cut.set()
            if self.moment == "after":
                server.sendall(data)
            elif self.moment == "before":
                server.shutdown(socket.SHUT_RDWR)

    def answer(self, client, server, is_cut):
        with suppress(OSError):
            while (data := server.recv(65536)) and not is_cut.is_set():
                client.sendall(data)
            client.shutdown(socket.SHUT_RDWR)


def test_what_release_2_stored_opens(world):
    frozen = REPOSITORY / "Tests/Frozen/2"
    world.db = world.cluster.new_registry()
    world.cluster.sql((frozen / "registry.sql").read_text(), world.db)
    key = ("--registry-key", frozen / "given/registry-key")
    listing = world.verifier("list", *key)
    counts = {kind: len(records) for kind, records in listing.items()}
    assert counts == {
        "enrollments": 1,
        "tokens": 1,
        "passkeys": 1,
        "endorsements": 1,
        "unreadable": 0,
    }
    for name, ending in (("spent", "otp-replayed"), ("fresh", "accepted")):
        assert (
            world.outcome("check-otp", *key, frozen / f"messages/{name}.otp") == ending
        )
