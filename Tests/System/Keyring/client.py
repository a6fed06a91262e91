"""A client of the Secret Service that hides nothing: each method is one call, and each error keeps its name."""

import os
from collections import deque
from contextlib import contextmanager

from cryptography.hazmat.primitives import hashes, padding
from cryptography.hazmat.primitives.ciphers import Cipher, algorithms, modes
from cryptography.hazmat.primitives.kdf.hkdf import HKDF
from harness.bus import SECRETS
from harness.processes import PATIENCE
from jeepney import (
    DBusAddress,
    HeaderFields,
    MatchRule,
    MessageType,
    message_bus,
    new_method_call,
)
from jeepney.io.blocking import open_dbus_connection
from secretstorage.dhcrypto import DH_PRIME_1024 as PRIME

ROOT = "/org/freedesktop/secrets"
LOGIN, DEFAULT = f"{ROOT}/collection/login", f"{ROOT}/aliases/default"
# The path that stands for no object, and so for no prompt.
NONE = "/"
DH = "dh-ietf1024-sha256-aes128-cbc-pkcs7"

SECRET, DBUS = "org.freedesktop.Secret", "org.freedesktop.DBus"
IS_LOCKED, NO_SESSION = f"{SECRET}.Error.IsLocked", f"{SECRET}.Error.NoSession"
INVALID = f"{DBUS}.Error.InvalidArgs"
# Clients take each of these to mean that there is no such item.
ABSENT = (
    f"{SECRET}.Error.NoSuchObject",
    f"{DBUS}.Error.UnknownObject",
    f"{DBUS}.Error.UnknownMethod",
)
# The bus gives these for a provider that has died.
DEAD = (f"{DBUS}.Error.NoReply", f"{DBUS}.Error.ServiceUnknown")


class Refusal(Exception):
    def __init__(self, request, reply):
        self.name = reply.header.fields[HeaderFields.error_name]
        super().__init__(f"{request:.400} -> {self.name} {reply.body}")


@contextmanager
def refused(*names):
    """With no `names`, any error from the provider itself will do."""
    try:
        yield
    except Refusal as refusal:
        is_expected = refusal.name in names if names else refusal.name not in DEAD
        assert is_expected, f"Expected {names or 'an answer'}: {refusal}"
    else:
        raise AssertionError(f"The call succeeded. Expected {names or 'an error'}.")


def same(found, expected):
    assert found == expected, f"{found!r:.1000} is not {expected!r:.1000}"


class Session:
    """Plain, unless it is given a private key."""

    def __init__(self, client, private=None):
        self.key = None
        if private is None:
            output, self.path = client.service("OpenSession", "sv", "plain", ("s", ""))
            same(output, ("s", ""))
            return
        public = pow(2, private, PRIME)
        ours = "ay", public.to_bytes((public.bit_length() + 7) // 8)
        (kind, theirs), self.path = client.service("OpenSession", "sv", DH, ours)
        same(kind, "ay")
        self.shared = pow(int.from_bytes(theirs), private, PRIME).to_bytes(128)
        self.key = HKDF(hashes.SHA256(), 16, None, None).derive(self.shared)

    def wrap(self, value, content_type="text/plain"):
        if not self.key:
            return self.path, b"", value, content_type
        vector, padder = os.urandom(16), padding.PKCS7(128).padder()
        padded = padder.update(value) + padder.finalize()
        return (
            self.path,
            vector,
            self.cipher(vector).encryptor().update(padded),
            content_type,
        )

    def unwrap(self, secret):
        path, vector, value, _ = secret
        same(path, self.path)
        if not self.key:
            same(vector, b"")
            return value
        unpadder = padding.PKCS7(128).unpadder()
        padded = self.cipher(vector).decryptor().update(value)
        return unpadder.update(padded) + unpadder.finalize()

    def cipher(self, vector):
        return Cipher(algorithms.AES(self.key), modes.CBC(vector))


class Client:
    """One connection to the bus, which hears all signals, and has a plain session."""

    def __init__(self, address):
        self.connection = open_dbus_connection(address, auth_timeout=PATIENCE)
        self.inbox = deque()
        self.connection.filter(MatchRule(), queue=self.inbox)
        rule = MatchRule(type="signal", path_namespace=ROOT)
        self.connection.send_and_get_reply(message_bus.AddMatch(rule), timeout=PATIENCE)
        self.session = Session(self)

    def close(self):
        self.connection.close()

    def send(self, path, member, signature="", *body):
        """Gives a function that waits for the reply. A `member` with no prefix is the Secret Service's."""
        interface, method = member.rsplit(".", 1)
        interface = interface if "." in interface else f"{SECRET}.{interface}"
        address = DBusAddress(path, SECRETS, interface)
        serial = next(self.connection.outgoing_serial)
        call = new_method_call(address, method, signature or None, body)
        self.connection.send(call, serial=serial)

        def wait():
            reply = self.take(reply_serial=serial)
            if reply.header.message_type is MessageType.error:
                raise Refusal(f"{path} {member}{body}", reply)
            return reply.body[0] if len(reply.body) == 1 else reply.body

        return wait

    def take(self, body=None, **fields):
        """Waits for a message with these header fields, and removes it from the inbox."""

        def matches(message):
            has = message.header.fields
            is_addressed = all(has.get(HeaderFields[n]) == fields[n] for n in fields)
            return is_addressed and body in (None, message.body)

        while not (found := next(filter(matches, self.inbox), None)):
            try:
                self.connection.recv_messages(timeout=PATIENCE)
            except TimeoutError:
                heard = [
                    (m.header.fields.get(HeaderFields.member), m.body)
                    for m in self.inbox
                ]
                raise AssertionError(f"No {fields} {body} in {heard}") from None
        self.inbox.remove(found)
        return found

    def hears(self, path, member, *body):
        return self.take(body or None, path=path, member=member).body

    def call(self, *request):
        return self.send(*request)()

    def service(self, method, *arguments):
        return self.call(ROOT, f"Service.{method}", *arguments)

    def get(self, path, member):
        interface, name = member.split(".")
        method = f"{DBUS}.Properties.Get"
        return self.call(path, method, "ss", f"{SECRET}.{interface}", name)[1]

    def get_all(self, path, interface):
        found = self.call(
            path, f"{DBUS}.Properties.GetAll", "s", f"{SECRET}.{interface}"
        )
        return {name: value for name, (_, value) in found.items()}

    def set(self, path, member, signature, value):
        interface, name = member.split(".")
        arguments = f"{SECRET}.{interface}", name, (signature, value)
        self.call(path, f"{DBUS}.Properties.Set", "ssv", *arguments)

    def send_item(self, attributes, secret, where=DEFAULT, label="label", replace=True):
        properties = {
            f"{SECRET}.Item.Label": ("s", label),
            f"{SECRET}.Item.Attributes": ("a{ss}", attributes),
        }
        arguments = "a{sv}(oayays)b", properties, secret, replace
        return self.send(where, "Collection.CreateItem", *arguments)

    def store(self, attributes, value, *place, **options):
        """`value` is bytes, or what a session has wrapped."""
        secret = self.session.wrap(value) if isinstance(value, bytes) else value
        item, prompt = self.send_item(attributes, secret, *place, **options)()
        same(prompt, NONE)
        return item

    def secret(self, item, session=None):
        return self.call(item, "Item.GetSecret", "o", (session or self.session).path)

    def read(self, item, session=None):
        return (session or self.session).unwrap(self.secret(item, session))

    def read_all(self, *items):
        found = self.service("GetSecrets", "aoo", list(items), self.session.path)
        return {item: self.session.unwrap(secret) for item, secret in found.items()}

    def write(self, item, value, *content_type):
        secret = self.session.wrap(value, *content_type)
        self.call(item, "Item.SetSecret", "(oayays)", secret)

    def search(self, **attributes):
        """The unlocked items, and the locked ones."""
        return tuple(map(sorted, self.service("SearchItems", "a{ss}", attributes)))

    def search_in(self, collection, **attributes):
        return sorted(
            self.call(collection, "Collection.SearchItems", "a{ss}", attributes)
        )

    def alias(self, name):
        return self.service("ReadAlias", "s", name)

    def prompt(self, prompt):
        """Shows it, and gives whether it was dismissed, and its result."""
        self.call(prompt, "Prompt.Prompt", "s", "")
        dismissed, (_, result) = self.hears(prompt, "Completed")
        return dismissed, result

    def settle(self, result, prompt):
        """The result of a call that may have given a prompt in its place."""
        if prompt != NONE:
            dismissed, result = self.prompt(prompt)
            assert not dismissed
        return result

    def create_collection(self, label, alias=""):
        properties = {f"{SECRET}.Collection.Label": ("s", label)}
        return self.settle(
            *self.service("CreateCollection", "a{sv}s", properties, alias)
        )

    def ask_to_unlock(self, *paths):
        unlocked, prompt = self.service("Unlock", "ao", list(paths))
        same(unlocked, [])
        assert prompt != NONE
        return prompt
