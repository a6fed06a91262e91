"""The few calls that store and find an item of the Secret Service, through libsystemd, which needs no more packages."""

import ctypes
from collections.abc import Iterator
from contextlib import contextmanager
from ctypes import byref, c_char_p, c_size_t, c_uint64, c_void_p
from typing import Any

from harness import require
from harness.bus import SECRETS

ROOT, SECRET = "/org/freedesktop/secrets", "org.freedesktop.Secret"
DEFAULT = f"{ROOT}/aliases/default"
FAILED, NO_REPLY = (f"org.freedesktop.DBus.Error.{n}" for n in ("Failed", "NoReply"))
MICROSECONDS_UNTIL_HUNG = c_uint64(300_000_000)


class Refusal(AssertionError):
    def __init__(self, name: str, message: str) -> None:
        self.name, self.message = name, message
        super().__init__(f"{name}: {message}")


class _Error(ctypes.Structure):
    _fields_ = (("name", c_char_p), ("message", c_char_p), ("owned", ctypes.c_int))


class Client:
    """One connection, with a plain session. An item is in the default collection, and has one attribute, its name."""

    def __init__(self, address: str) -> None:
        self._library, self._bus = ctypes.CDLL("libsystemd.so.0"), c_void_p()
        self._do("new", byref(self._bus))
        self._do("set_address", self._bus, address)
        self._do("set_bus_client", self._bus, 1)
        self._do("start", self._bus)
        self._session = ""

    def close(self) -> None:
        self._library.sd_bus_flush_close_unref(self._bus)

    def store(self, name: str, value: bytes) -> None:
        label = f"{SECRET}.Item.Label", "s", name
        attributes = f"{SECRET}.Item.Attributes", "a{ss}", 1, "name", name
        call = self._message(DEFAULT, "Collection.CreateItem")
        self._do("message_append", call, "a{sv}", 2, *label, *attributes)
        self._do("message_open_container", call, ord("r"), "oayays")
        self._do("message_append", call, "oay", self._open_session(), 0)
        self._do("message_append_array", call, ord("y"), value, c_size_t(len(value)))
        self._do("message_append", call, "s", "text/plain")
        self._do("message_close_container", call)
        self._do("message_append", call, "b", 1)
        with self._reply(call) as reply:
            require(self._path(reply) != "/", "The store asks for a prompt.")

    def read(self, name: str) -> bytes | None:
        if not (item := self._find(name)):
            return None
        call = self._message(item, "Item.GetSecret", "o", self._open_session())
        with self._reply(call) as reply:
            start, length = c_void_p(), c_size_t()
            self._do("message_enter_container", reply, ord("r"), "oayays")
            self._do("message_skip", reply, "oay")
            self._do("message_read_array", reply, ord("y"), byref(start), byref(length))
            return ctypes.string_at(start, length.value)

    def delete(self, name: str) -> None:
        item = self._find(name)
        require(item, f"There is no item {name}.")
        with self._reply(self._message(item, "Item.Delete")) as reply:
            require(self._path(reply) == "/", "The deletion asks for a prompt.")

    def _find(self, name: str) -> str:
        call = self._message(ROOT, "Service.SearchItems", "a{ss}", 1, "name", name)
        with self._reply(call) as reply:
            self._do("message_enter_container", reply, ord("a"), "o")
            item = self._path(reply)
            require(not self._path(reply), f"There are several items {name}.")
            return item

    def _open_session(self) -> str:
        if not self._session:
            call = self._message(ROOT, "Service.OpenSession", "sv", "plain", "s", "")
            with self._reply(call) as reply:
                self._do("message_skip", reply, "v")
                self._session = self._path(reply)
        return self._session

    def _message(self, path: str, member: str, *body: str | int) -> c_void_p:
        call, (interface, method) = c_void_p(), member.split(".")
        address = SECRETS, path, f"{SECRET}.{interface}", method
        self._do("message_new_method_call", self._bus, byref(call), *address)
        if body:
            self._do("message_append", call, *body)
        return call

    @contextmanager
    def _reply(self, call: c_void_p) -> Iterator[c_void_p]:
        error, reply = _Error(), c_void_p()
        results = byref(error), byref(reply)
        try:
            send = self._library.sd_bus_call
            if send(self._bus, call, MICROSECONDS_UNTIL_HUNG, *results) < 0:
                raise Refusal(error.name.decode(), (error.message or b"").decode())
            yield reply
        finally:
            self._library.sd_bus_error_free(byref(error))
            for message in (call, reply):
                self._library.sd_bus_message_unref(message)

    def _path(self, reply: c_void_p) -> str:
        """Empty at the end of an array."""
        path = c_char_p()
        self._do("message_read_basic", reply, ord("o"), byref(path))
        return (path.value or b"").decode()

    def _do(self, function: str, *arguments: Any) -> None:
        words = [each.encode() if isinstance(each, str) else each for each in arguments]
        status = self._library[f"sd_bus_{function}"](*words)
        require(status >= 0, f"sd_bus_{function} gives {status}.")
