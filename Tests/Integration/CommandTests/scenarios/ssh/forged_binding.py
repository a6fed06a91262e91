"""A binding that its host did not sign names no host, and still marks the connection as forwarded."""

from pathlib import Path

from agent_client import FAILURE, ask, connect, signing, string
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey
from scenario import shell

shell("with_passcode; answering right; start_agent")
host, session = Ed25519PrivateKey.generate(), bytes(range(32))
raw = host.public_key().public_bytes(
    serialization.Encoding.Raw, serialization.PublicFormat.Raw
)


def prompt_after(signed, login_session=session, forwarding=0):
    client = connect()
    parts = [b"session-bind@openssh.com", string(b"ssh-ed25519") + string(raw), session]
    parts.append(string(b"ssh-ed25519") + string(host.sign(signed)))
    reply = ask(
        client, bytes([27]) + b"".join(map(string, parts)) + bytes([forwarding])
    )
    assert reply == (bytes([6]) if signed == session else FAILURE)
    login = string(login_session) + bytes([50]) + string(b"ann")
    assert ask(client, signing("each", login))[0] == 14
    return Path("asked").read_text().splitlines()[-1]


assert "to SHA256:" in prompt_after(session)
assert "to an unknown host" in prompt_after(b"something else")
assert "to an unknown host" in prompt_after(session, login_session=bytes(32))
assert "FORWARDED from an unknown host" in prompt_after(b"something else", forwarding=1)


def forwarded_login(method, named):
    client = connect()
    for identifier, forwarding in (b"hop", 1), (session, 0):
        parts = [
            b"session-bind@openssh.com",
            string(b"ssh-ed25519") + string(raw),
            identifier,
        ]
        parts.append(string(b"ssh-ed25519") + string(host.sign(identifier)))
        ask(client, bytes([27]) + b"".join(map(string, parts)) + bytes([forwarding]))
    login = (
        string(session)
        + bytes([50])
        + b"".join(map(string, [b"ann", b"ssh-connection", method]))
        + bytes([1])
    )
    login += (
        string(b"algorithm")
        + string(b"key")
        + string(string(b"ssh-ed25519") + string(named))
    )
    ask(client, signing("each", login))
    return Path("asked").read_text().splitlines()[-1]


bound = b"publickey-hostbound-v00@openssh.com"
assert "to SHA256:" in forwarded_login(bound, raw)
assert "to an unknown host" in forwarded_login(bound, bytes(32))
assert "to an unknown host" in forwarded_login(b"publickey", raw)
