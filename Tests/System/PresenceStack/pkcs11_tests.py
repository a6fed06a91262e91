"""Keys that need the user, through the installed PKCS#11 module and its private agent."""

from processes import Terminal
from stack import PLACE, alice, touch

MODULE = "/usr/local/lib/pkcs11/libenclave-pkcs11.so"


def sign_and_verify(key):
    uri = f"pkcs11:token=enclave;object={key};type=private"
    command = ["p11tool", "--provider", MODULE, "--test-sign", uri]
    return Terminal(command, **alice.setting())


def test_the_pkcs11_module_signs_for_a_finger():
    for rule in ("biometry", "biometry-current-set"):
        terminal = sign_and_verify(alice.key(f"module-{rule}", rule)).sees(PLACE)
        touch(alice.finger)
        terminal.ends(0, "Verifying against public key in the token... ok")


def test_the_pkcs11_module_signs_for_the_login_password_alone():
    key = alice.key("present", "user-presence")
    sign_and_verify(key).asks("Password:").type(alice.password + "\n").ends(0)
    sign_and_verify(key).asks("Password:").type("wrong\n").ends(1, "PIN")
