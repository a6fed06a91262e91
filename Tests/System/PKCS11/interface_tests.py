"""The token, its objects and its mechanisms, checked against pyca/cryptography."""

import hashlib
import os
from ctypes import byref, c_ulong, create_string_buffer

from authority import new_key
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec
from cryptoki import UNAVAILABLE, Module, constant, encode, items, refused
from world import DIGEST, MESSAGE, point_of, verify, with_each_agent

DER = serialization.Encoding.DER
HASHES = (hashes.SHA224, hashes.SHA256, hashes.SHA384, hashes.SHA512)
# The module sends a message on in pieces of this length.
PIECE = 256 << 10


def test_the_token_needs_no_login_and_names_its_mechanisms(world):
    module, info = world.load(), create_string_buffer(256)
    module.C_GetTokenInfo(0, info)
    assert info.raw[:32] == b"enclave".ljust(32)
    assert not c_ulong.from_buffer(info, 96).value & constant("CKF_LOGIN_REQUIRED")
    listed, count = (c_ulong * 9)(), c_ulong(1)
    with refused("CKR_BUFFER_TOO_SMALL"):
        module.C_GetMechanismList(0, listed, byref(count))
    module.C_GetMechanismList(0, listed, byref(count))
    names = ["CKM_ECDSA", *(f"CKM_ECDSA_{each.__name__}" for each in HASHES)]
    assert listed[: count.value] == [*map(constant, [*names, "CKM_ECDH1_DERIVE"])]
    with refused("CKR_MECHANISM_INVALID"):
        module.C_GetMechanismInfo(0, "CKM_RSA_PKCS", info)
    with refused("CKR_SLOT_ID_INVALID"):
        module.C_GetTokenInfo(1, info)


def test_initializing_and_finalizing_follow_the_standard(world):
    module = Module(world.module_path)
    with refused("CKR_CRYPTOKI_NOT_INITIALIZED"):
        module.open()
    # Four callbacks for mutexes, the flags, and a reserved pointer.
    arguments = c_ulong * 6
    with refused("CKR_CANT_LOCK"):
        module.C_Initialize(arguments(1, 1, 1, 1))
    for wrong in (arguments(1), arguments(0, 0, 0, 0, 0, 1)):
        with refused("CKR_ARGUMENTS_BAD"):
            module.C_Initialize(wrong)
    module.C_Initialize(arguments(1, 1, 1, 1, constant("CKF_OS_LOCKING_OK")))
    with refused("CKR_CRYPTOKI_ALREADY_INITIALIZED"):
        module.C_Initialize(None)
    old = module.open()
    module.C_Finalize(None)
    with refused("CKR_CRYPTOKI_NOT_INITIALIZED"):
        module.C_Finalize(None)
    module.C_Initialize(None)
    assert module.open().find() == []
    with refused("CKR_SESSION_HANDLE_INVALID"):
        old.find()


def test_sessions_are_bounded_and_a_login_changes_only_their_state(world):
    session, info = world.session, (c_ulong * 4)()
    session.C_Login("CKU_USER", b"anything", 8)
    session.C_GetSessionInfo(info)
    assert info[1] == constant("CKS_RO_USER_FUNCTIONS")
    with refused("CKR_USER_TYPE_INVALID"):
        session.C_Login("CKU_SO", None, 0)
    session.C_Logout()
    with refused("CKR_USER_NOT_LOGGED_IN"):
        session.C_Logout()
    for _ in range(4095):
        session.module.open()
    with refused("CKR_SESSION_COUNT"):
        session.module.open()
    session.module.C_CloseAllSessions(0)
    session.module.open()


@with_each_agent
def test_a_key_and_its_chain_are_objects(world):
    public, session = world.make_key(rules="--usage sign"), world.session
    leaf, issuer = world.certify()
    point, key = point_of(public), session.key("device")
    for name, value in {
        "CKA_KEY_TYPE": "CKK_EC",
        "CKA_EC_PARAMS": bytes.fromhex("06082a8648ce3d030107"),
        "CKA_EC_POINT": b"\x04\x41" + point,
        "CKA_PUBLIC_KEY_INFO": public.public_bytes(
            DER, serialization.PublicFormat.SubjectPublicKeyInfo
        ),
        "CKA_SIGN": True,
        "CKA_DERIVE": False,
        "CKA_LOCAL": True,
        "CKA_NEVER_EXTRACTABLE": True,
        "CKA_EXTRACTABLE": False,
    }.items():
        assert session.get(key, name) == encode(value), name
    classes = [session.get(o, "CKA_CLASS") for o in session.find(CKA_ID=point[1:21])]
    expected = ["CKO_PRIVATE_KEY", "CKO_PUBLIC_KEY", "CKO_CERTIFICATE"]
    assert classes == [*map(encode, expected)]
    for label, certificate in ((b"device", leaf), (b"device issuer 1", issuer)):
        (found,) = session.find(CKA_CLASS="CKO_CERTIFICATE", CKA_LABEL=label)
        assert session.get(found, "CKA_VALUE") == certificate.public_bytes(DER)
        assert session.get(found, "CKA_SUBJECT") == certificate.subject.public_bytes()
        assert session.get(found, "CKA_ISSUER") == certificate.issuer.public_bytes()
        serial = session.get(found, "CKA_SERIAL_NUMBER")
        assert (
            serial[0] == 2 and int.from_bytes(serial[2:]) == certificate.serial_number
        )
        assert session.get(found, "CKA_TRUSTED") == encode(False)


def test_an_attribute_that_fails_leaves_the_others_filled(world):
    world.make_key()
    session, key = world.session, world.session.key("device")
    for name, room, result in (
        ("CKA_MODULUS", 99, "CKR_ATTRIBUTE_TYPE_INVALID"),
        ("CKA_VALUE", 99, "CKR_ATTRIBUTE_SENSITIVE"),
        ("CKA_EC_POINT", 66, "CKR_BUFFER_TOO_SMALL"),
    ):
        wanted = items({name: bytes(room), "CKA_LABEL": bytes(6)})
        with refused(result):
            session.C_GetAttributeValue(key, wanted, 2)
        assert wanted[0].length == UNAVAILABLE and not any(wanted.buffers[0].raw)
        assert wanted.buffers[1].value == b"device"


@with_each_agent
def test_a_search_sees_changes_and_a_handle_never_leads_to_another_key(world):
    session = world.session
    assert session.find() == []
    for name in ("kept", "replaced", "damaged"):
        world.make_key(name)
    kept, replaced = session.key("kept"), session.key("replaced")
    world.ok("key delete replaced --yes")
    world.make_key("replaced")
    world.write("home/keys/damaged.pem", b"not a key")
    # Once the agent refuses the old point, and once the module no longer has the handle.
    for _ in range(2):
        with refused("CKR_KEY_HANDLE_INVALID"):
            session.sign(replaced, DIGEST)
        assert session.labels(CKA_CLASS="CKO_PRIVATE_KEY") == [b"kept", b"replaced"]
    assert session.key("kept") == kept
    world.signs("replaced")
    for _ in range(2):
        leaf, _ = world.certify("kept")
        (found,) = session.find(CKA_CLASS="CKO_CERTIFICATE", CKA_LABEL=b"kept")
        assert session.get(found, "CKA_VALUE") == leaf.public_bytes(DER)
    for label in (b"absent", b"damaged", b".x", b"", b"../keys/kept", b"\xff" * 999):
        assert session.find(CKA_LABEL=label) == [], label


def test_each_length_of_digest_is_signed_and_no_other(world):
    public, session = world.make_key(), world.session
    key = session.key("device")
    for algorithm in (hashes.SHA1, *HASHES):
        digest = hashlib.new(algorithm.name, MESSAGE).digest()
        verify(public, session.sign(key, digest), MESSAGE, algorithm)
    for length in (0, 31, 33, 65):
        with refused("CKR_DATA_LEN_RANGE"):
            session.sign(key, bytes(length))


@with_each_agent
def test_each_hash_signs_a_message_whole_or_in_parts(world):
    public, session = world.make_key(), world.session
    key = session.key("device")
    for algorithm in HASHES:
        mechanism = f"CKM_ECDSA_{algorithm.__name__}"
        for length in (0, 1, PIECE, PIECE + 1, 9 * PIECE + 7):
            message = os.urandom(length)
            verify(public, session.sign(key, message, mechanism), message, algorithm)
            session.start_signing(key, mechanism)
            for start in range(0, length, 100_003):
                session.update(message[start : start + 100_003])
            verify(public, session.signature(), message, algorithm)


def test_long_messages_of_many_sessions_stay_apart(world):
    public, key = world.make_key(), world.session.key("device")
    sessions = [world.session.module.open() for _ in range(64)]
    for session in sessions:
        session.start_signing(key, "CKM_ECDSA_SHA256")
    *served, extra = sessions
    for number, session in enumerate(served):
        session.update(bytes([number]) * (PIECE + 1))
    with refused("CKR_DEVICE_MEMORY"):
        extra.update(bytes(PIECE + 1))
    verify(public, extra.sign(key, MESSAGE, "CKM_ECDSA_SHA256"))
    for number, session in enumerate(served):
        verify(public, session.signature(), bytes([number]) * (PIECE + 1))
    message = bytes(PIECE + 1)
    verify(public, extra.sign(key, message, "CKM_ECDSA_SHA256"), message)


def test_wrong_calls_to_sign_are_refused(world):
    world.make_key("agrees", "--usage agree")
    public, session = world.make_key(), world.session
    key = session.key("device")
    (public_key,) = session.find(CKA_CLASS="CKO_PUBLIC_KEY", CKA_LABEL=b"device")
    for handle, mechanism, result in (
        (key, {"CKM_ECDSA_SHA1": b""}, "CKR_MECHANISM_INVALID"),
        (key, {"CKM_ECDSA": b"x"}, "CKR_MECHANISM_PARAM_INVALID"),
        (public_key, {"CKM_ECDSA": b""}, "CKR_KEY_TYPE_INCONSISTENT"),
        (999, {"CKM_ECDSA": b""}, "CKR_KEY_HANDLE_INVALID"),
        (session.key("agrees"), {"CKM_ECDSA": b""}, "CKR_KEY_FUNCTION_NOT_PERMITTED"),
    ):
        with refused(result):
            session.C_SignInit(items(mechanism), handle)
    with refused("CKR_OPERATION_NOT_INITIALIZED"):
        session.signature()
    session.start_signing(key)
    with refused("CKR_OPERATION_ACTIVE"):
        session.start_signing(key)
    with refused("CKR_FUNCTION_NOT_SUPPORTED"):
        session.update(DIGEST)
    session.start_signing(key, "CKM_ECDSA_SHA256")
    session.update(MESSAGE)
    with refused("CKR_OPERATION_ACTIVE"):
        session.signature("C_Sign", MESSAGE, len(MESSAGE))
    session.start_signing(key)
    with refused("CKR_ARGUMENTS_BAD"):
        session.signature("C_Sign", None, 32)
    verify(public, session.sign(key, DIGEST))


def test_the_token_cannot_be_changed(world):
    world.make_key()
    session, key = world.session, world.session.key("device")
    with refused("CKR_TOKEN_WRITE_PROTECTED"):
        session.C_DestroyObject(key)
    with refused("CKR_FUNCTION_NOT_SUPPORTED"):
        session.C_SetAttributeValue(key, items({"CKA_LABEL": b"other"}), 1)
    assert all(session.module.addresses.values())
    world.signs()


@with_each_agent
def test_ecdh_gives_the_peers_secret(world):
    public, session, peer = world.make_key(), world.session, new_key()
    key, point = session.key("device"), point_of(peer.public_key())
    shared = peer.exchange(ec.ECDH(), public)
    for form in (point, b"\x04\x41" + point):
        assert session.get(session.derive(key, form), "CKA_VALUE") == shared
    other = session.module.open()
    short = other.derive(
        key, point, CKA_KEY_TYPE="CKK_AES", CKA_VALUE_LEN=16, CKA_LABEL=b"short"
    )
    assert session.find(CKA_LABEL=b"short") == [short]
    assert session.get(short, "CKA_VALUE") == shared[16:]
    other.C_CloseSession()
    with refused("CKR_OBJECT_HANDLE_INVALID"):
        session.get(short, "CKA_VALUE")
    for template in ({"CKA_SENSITIVE": True}, {"CKA_EXTRACTABLE": False}):
        hidden = session.derive(key, point, **template)
        with refused("CKR_ATTRIBUTE_SENSITIVE"):
            session.get(hidden, "CKA_VALUE")
        assert hidden not in session.find(CKA_VALUE=shared)


def test_wrong_calls_to_derive_are_refused(world):
    world.make_key("signs", "--usage sign")
    point, session = point_of(world.make_key()), world.session
    key = session.key("device")
    off_the_curve = point[:-1] + bytes([point[-1] ^ 1])
    for peer in (off_the_curve, point[:33], b"", point + b"\0"):
        with refused("CKR_MECHANISM_PARAM_INVALID"):
            session.derive(key, peer)
    for options, result in (
        ({"kdf": "CKD_SHA256_KDF"}, "CKR_MECHANISM_PARAM_INVALID"),
        ({"CKA_TOKEN": True}, "CKR_TOKEN_WRITE_PROTECTED"),
        ({"CKA_VALUE_LEN": 33}, "CKR_KEY_SIZE_RANGE"),
        ({"CKA_KEY_TYPE": "CKK_AES", "CKA_VALUE_LEN": 20}, "CKR_KEY_SIZE_RANGE"),
        ({"CKA_CLASS": "CKO_DATA"}, "CKR_TEMPLATE_INCONSISTENT"),
        ({"CKA_SENSITIVE": b""}, "CKR_ATTRIBUTE_VALUE_INVALID"),
        ({"CKA_MODULUS": b"x"}, "CKR_ATTRIBUTE_TYPE_INVALID"),
    ):
        with refused(result):
            session.derive(key, point, **options)
    with refused("CKR_KEY_FUNCTION_NOT_PERMITTED"):
        session.derive(session.key("signs"), point)
    assert session.find(CKA_CLASS="CKO_SECRET_KEY") == []
