"""The package, with a running systemd."""

from accounts import MESSAGE, Account, alice, root
from guest import SUITE, guest

PACKAGE = "swift-tpm-enclave"


def installed_version():
    return root.tool("dpkg-query --show --showformat=${Version}", PACKAGE)


def service_process():
    return root.tool("systemctl show --value -p MainPID enclave-presenced").strip()


def test_the_socket_starts_the_service_on_demand():
    root.tool("systemctl stop enclave-presenced.service")
    assert root.tool("systemctl is-enabled enclave-presenced.socket") == "enabled\n"
    status = alice.report("status")
    assert status["presenceService"] and status["systemPrompt"], status
    assert service_process() != "0"


def test_an_upgrade_from_release_1_keeps_keys_secrets_and_the_unlock():
    erin = Account("erin").create("tss")
    secret = "--service mail --account erin"
    # Debian 13 has one of its libraries under another name.
    force = ["--force-depends"] if guest.debian == "trixie" else []
    root.tool("dpkg --purge", PACKAGE)
    try:
        root.tool("dpkg --install", *force, f"{SUITE}/release-1.deb")
        old_version = installed_version()
        erin.set_passcode()
        erin.key("plain")
        erin.key("guarded", "--require passcode")
        erin.key("first", "--accessible after-first-unlock")
        erin.key("open", "--accessible when-unlocked")
        erin.key("present", "--require user-presence")
        erin.ok(f"secret set {secret} --accessible when-unlocked message")
        erin.ok("wallet create coins message --require none --no-recovery")
        erin.unlock()
        old_process = service_process()
        assert old_process != "0", "Release 1's service never started."
    finally:
        root.tool(f"dpkg --install {SUITE}/current.deb")
        root.tool("pam-auth-update --enable enclave")

    root.tool("dpkg --compare-versions", installed_version(), "gt", old_version)
    assert erin.report("status")["unlocked"]
    assert service_process() not in (old_process, "0"), "The old service still runs."
    for key in ("plain", "first", "open"):
        erin.signs(key)
    assert erin.ok(f"secret get {secret}") == MESSAGE
    assert erin.ok("wallet open coins") == MESSAGE
    signing = erin.start("sign -k present message", has_terminal=True)
    erin.signed("present", signing.answer("Password:", erin.password).finish())
    assert erin.report("lock")["revoked"]
    erin.cannot_sign("open", 6)
    erin.signs("guarded", "--passcode-file passcode")
