"""Client certificates for attested keys."""

import shutil
from datetime import timedelta

from cryptography import x509
from harness import PKCS11_MODULE, REPOSITORY
from harness.machine import expect
from world import AUDIENCE

NGINX = shutil.which("/usr/sbin/nginx") or REPOSITORY / ".build/nginx/usr/sbin/nginx"
ISSUE = ("--issue-with", "ca", "--certificate-out", "client.pem")


def make_authority(world):
    assert world.maker
    world.ok("key create ca --usage sign")
    world.ok("verifier authority -k ca -o ca.pem --name", "Bank machines")


def test_a_machine_enrols_and_calls_an_nginx_that_demands_a_certificate(world, store):
    make_authority(world)
    world.enrol("device", "till-7", *ISSUE)
    world.ok("key certificate device client.pem")
    line = (
        "openssl req -x509 -newkey ec -pkeyopt group:P-256 -nodes -subj /CN=localhost"
    )
    world.tool(f"{line} -keyout server.key -out server.crt")
    socket, temporary = (
        world / "nginx",
        ("client_body", "proxy", "fastcgi", "uwsgi", "scgi"),
    )
    settings = f"""
        daemon off; master_process off; pid nginx.pid; events {{}}
        http {{
          access_log off; {"".join(f"{name}_temp_path temporary;" for name in temporary)}
          server {{
            listen unix:{socket} ssl; ssl_certificate server.crt; ssl_certificate_key server.key;
            ssl_client_certificate ca.pem; ssl_verify_client on; return 200 $ssl_client_s_dn;
          }}
        }}
    """
    world.write("nginx.conf", settings.encode())
    world.variables["PKCS11_MODULE_PATH"] = str(world.program.with_name(PKCS11_MODULE))
    curl = f"curl -sS --cacert server.crt https://localhost/ --unix-socket {socket}"
    uri = "pkcs11:token=enclave;object=device;type="
    with world.server(
        [NGINX, "-e", "stderr", "-p", world.folder, "-c", "nginx.conf"], socket
    ):
        assert world.tool(f"{curl} --cert {uri}cert --key {uri}private") == b"CN=till-7"
        assert b"No required SSL certificate" in world.tool(curl)


def test_a_certificate_is_a_clients_and_is_named_by_the_registry(world):
    make_authority(world)
    assert world.ok("verifier authority -k ca") == (world / "ca.pem").read_bytes()
    for account, flags, hours in (
        ("zoë/CN=admin,O=x+y", [], 24),
        ("b", ["--for=1h"], 1),
        ("c", ["--certificate-for=2h"], 2),
    ):
        key = f"k{hours}"
        enrollment = world.enrol(key, account, *ISSUE, "--force", *flags)
        made = x509.load_pem_x509_certificate((world / "client.pem").read_bytes())
        assert [each.value for each in made.subject] == [account]
        assert not made.extensions.get_extension_for_class(
            x509.BasicConstraints
        ).value.ca
        names = made.extensions.get_extension_for_class(
            x509.SubjectAlternativeName
        ).value
        assert [each.value.split(":")[-1] for each in names] == [enrollment["id"]]
        assert abs(
            made.not_valid_after - made.not_valid_before - timedelta(hours=hours)
        ) < timedelta(minutes=6)
        assert world.tool("openssl x509 -in client.pem -noout -pubkey") == world.ok(
            f"key public {key}"
        )
    verify = "openssl verify -x509_strict -CAfile ca.pem -purpose"
    world.tool(f"{verify} sslclient client.pem")
    assert world.execute(f"{verify} sslserver client.pem".split()).returncode != 0


def test_what_keeps_a_certificate_back_does_not_use_up_the_challenge(world):
    response = world.response("k", "alice")

    def accept(*flags):
        return world.attempt(f"accept {AUDIENCE}", *flags, data=response)

    expect(accept(*ISSUE), 3)
    make_authority(world)
    expect(accept("--issue-with=k", *ISSUE[2:]), 3, "verifier authority")
    expect(accept(*ISSUE, "--certificate-for=8d"), 2, "7 days")
    expect(accept(*ISSUE[:3], world.db, "--force"), 2, "same file")
    expect(accept(*ISSUE[:3], "ca.pem"), 4)
    expect(accept(*ISSUE[:2]), 2)
    world.write("word", b"sesame")
    world.ok("key create guarded --require password --password-file word")
    world.ok("verifier authority -k guarded --password-file word")
    expect(accept("--issue-with=guarded", *ISSUE[2:]), 6)
    expect(accept(*ISSUE))
    world.ok("key certificate k client.pem")
    expect(
        accept("--issue-with=k", "--certificate-out=other.pem"), 2, "not an authority's"
    )
