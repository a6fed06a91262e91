"""Who can open the TPM, and that each refusal names a cure that works."""

from accounts import MESSAGE, Account, alice, root
from guest import guest
from harness.machine import expect

JOIN_TSS = "usermod -aG tss"
ALLOW = "DeviceAllow=/dev/tpmrm0 rw"


def is_refused(account, hint):
    """For another reason than the group."""
    said = expect(account.run("status"), 8, hint).stderr
    assert JOIN_TSS not in said, said


def test_a_user_outside_tss_is_told_to_join():
    bob = Account("bob").create()
    expect(bob.run("status"), 8, JOIN_TSS)
    expect(bob.run("key create plain"), 8, JOIN_TSS)
    root.tool(JOIN_TSS, bob.name)
    bob.log_in_again()
    bob.signs(bob.key("plain"))


def test_the_raw_device_points_to_the_resource_manager():
    is_refused(alice.using("enclave", "--tpm=device:/dev/tpm0"), "/dev/tpmrm0")
    alice.signs(alice.key("plain"), "--tpm=device:/dev/tpmrm0")


def test_the_raw_device_serves_root_unless_it_is_in_use():
    raw = root.using("enclave", "--tpm=device:/dev/tpm0")
    key, loaded = raw.key("raw"), guest.chip.loaded()
    raw.signed(key, raw.run(f"sign -k {key}", data=MESSAGE))
    # Here no kernel flushes what we leave.
    assert guest.chip.loaded() == loaded
    in_use = root.using("sh", "-c", '"$@" 3</dev/tpm0', "-", *raw.program)
    expect(in_use.run("status"), 8, "Cannot connect", "/dev/tpmrm0")


def test_a_closed_device_policy_names_device_allow():
    is_refused(alice.in_system_unit("DevicePolicy=closed"), ALLOW)
    allowed = alice.in_system_unit("DevicePolicy=closed", ALLOW)
    allowed.signs(alice.key("plain"))


def test_private_devices_is_named():
    is_refused(alice.in_system_unit("PrivateDevices=yes"), "PrivateDevices=")
    bound = alice.in_system_unit("PrivateDevices=yes", "BindPaths=/dev/tpmrm0", ALLOW)
    bound.signs(alice.key("plain"))


def test_a_lingering_users_manager_is_named():
    carol = Account("carol").create()
    manager = f"user@{carol.tool('id -u').strip()}.service"
    root.tool("loginctl enable-linger", carol.name)
    try:
        root.tool(JOIN_TSS, carol.name)
        carol.log_in_again()
        key = carol.key("plain")
        is_refused(carol.in_user_unit(), manager)
        root.tool("systemctl restart", manager)
        carol.in_user_unit().signs(key)
    finally:
        root.tool("loginctl disable-linger", carol.name)


def test_a_service_with_a_dynamic_user_keeps_its_key():
    unit = "systemd-run --quiet --wait --pipe --unit=signer -p DynamicUser=yes"
    unit += " -p SupplementaryGroups=tss -p StateDirectory=signer"
    service = root.using(*unit.split(), "enclave", "--home=/var/lib/signer")
    key = service.key("service")
    service.signed(key, service.run(f"sign -k {key}", data=MESSAGE))
