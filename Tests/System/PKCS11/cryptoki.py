"""Calls a PKCS#11 module with nothing in between, so that wrong calls can be made too."""

import ctypes
import re
from contextlib import contextmanager
from ctypes import POINTER, byref, c_ulong, c_void_p
from functools import cache
from pathlib import Path

UNAVAILABLE = c_ulong(-1).value


@cache
def header():
    return Path("/usr/include/p11-kit-1/p11-kit/pkcs11.h").read_text()


@cache
def constant(name):
    """The standard's constants are given by name everywhere, and read from p11-kit's header."""
    value = re.search(rf"#define {name}\s+\((\w+?)(?:UL)?(?: << (\d+))?\)", header())
    return int(value[1], 0) << int(value[2] or 0)


def name_of(result):
    names = re.findall(r"#define (CKR_\w+)\s+\((\w+)UL\)", header())
    return next(name for name, value in names if int(value, 0) == result)


class Failure(Exception):
    pass


@contextmanager
def refused(expected):
    try:
        yield
    except Failure as failure:
        assert failure.args[0] == expected, f"{failure.args}, and not {expected}"
    else:
        raise AssertionError(f"It succeeded, where {expected} was due.")


class Item(ctypes.Structure):
    """CK_ATTRIBUTE and CK_MECHANISM have one layout."""

    _fields_ = (("type", c_ulong), ("value", c_void_p), ("length", c_ulong))


class Agreement(ctypes.Structure):
    _fields_ = (
        ("kdf", c_ulong),
        ("shared_length", c_ulong),
        ("shared", ctypes.c_char_p),
        ("peer_length", c_ulong),
        ("peer", ctypes.c_char_p),
    )


def encode(value):
    if isinstance(value, bool):
        return bytes([value])
    if isinstance(value, str):
        return bytes(c_ulong(constant(value)))
    return bytes(c_ulong(value) if isinstance(value, int) else value)


def items(values):
    """An array of items, which keeps their values alive."""
    array = (Item * len(values))()
    array.buffers = []
    for item, (name, value) in zip(array, values.items()):
        data = encode(value)
        array.buffers.append(ctypes.create_string_buffer(data))
        item.type, item.length = constant(name), len(data)
        item.value = ctypes.addressof(array.buffers[-1])
    return array


class Module:
    """`module.C_Name(...)` raises Failure for any result but CKR_OK."""

    def __init__(self, path):
        self.library = ctypes.CDLL(str(path))
        table = POINTER(c_void_p)()
        assert self.library.C_GetFunctionList(byref(table)) == 0
        names = re.findall(r"CK_C_\w+ (C_\w+);", header())[:68]
        # The version comes first.
        self.addresses = dict(zip(names, table[1 : len(names) + 1], strict=True))

    def __getattr__(self, name):
        def call(*arguments):
            numbers = [constant(a) if isinstance(a, str) else a for a in arguments]
            words = [c_ulong(a) if isinstance(a, int) else a for a in numbers]
            if result := ctypes.CFUNCTYPE(c_ulong)(self.addresses[name])(*words):
                raise Failure(name_of(result), name)

        return call

    def open(self):
        handle = c_ulong()
        self.C_OpenSession(0, "CKF_SERIAL_SESSION", None, None, byref(handle))
        return Session(self, handle.value)


class Session:
    """`session.C_Name(...)` gives the function the session's handle first."""

    def __init__(self, module, handle):
        self.module, self.handle = module, handle

    def __getattr__(self, name):
        return lambda *arguments: getattr(self.module, name)(self.handle, *arguments)

    def find(self, **template):
        self.C_FindObjectsInit(items(template), len(template))
        found, batch, count = [], (c_ulong * 3)(), c_ulong(1)
        while count.value:
            self.C_FindObjects(batch, len(batch), byref(count))
            found += batch[: count.value]
        self.C_FindObjectsFinal()
        return found

    def key(self, name):
        (key,) = self.find(CKA_CLASS="CKO_PRIVATE_KEY", CKA_LABEL=name.encode())
        return key

    def get(self, handle, name):
        item = Item(constant(name))
        self.C_GetAttributeValue(handle, byref(item), 1)
        wanted = items({name: bytes(item.length)})
        self.C_GetAttributeValue(handle, wanted, 1)
        return wanted.buffers[0].raw[: wanted[0].length]

    def labels(self, **template):
        return [self.get(found, "CKA_LABEL") for found in self.find(**template)]

    def start_signing(self, key, mechanism="CKM_ECDSA"):
        self.C_SignInit(items({mechanism: b""}), key)

    def sign(self, key, data, mechanism="CKM_ECDSA"):
        self.start_signing(key, mechanism)
        return self.signature("C_Sign", data, len(data))

    def update(self, part):
        self.C_SignUpdate(part, len(part))

    def signature(self, function="C_SignFinal", *arguments):
        signature, length = ctypes.create_string_buffer(100), c_ulong(100)
        getattr(self, function)(*arguments, signature, byref(length))
        return signature.raw[: length.value]

    def derive(self, key, peer, kdf="CKD_NULL", **template):
        agreement = Agreement(constant(kdf), 0, None, len(peer), peer)
        mechanism, derived = items({"CKM_ECDH1_DERIVE": agreement}), c_ulong()
        self.C_DeriveKey(mechanism, key, items(template), len(template), byref(derived))
        return derived.value
