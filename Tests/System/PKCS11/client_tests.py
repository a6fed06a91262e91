"""Real clients, on loopback: each with a plain key and a when-unlocked one, and with each kind of agent."""

import functools
import os
import re
import shutil
import signal
from pathlib import Path

from authority import new_key
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec
from harness import REPOSITORY
from harness.processes import Server, until
from world import AGENTS, DIGEST, MESSAGE, need_root, verify

HERE = Path(__file__).resolve().parent
PYTHON = REPOSITORY / ".build/python-pkcs11/bin/python3"
# Scripts/setup only unpacks it, unless the machine has it.
NGINX = shutil.which("/usr/sbin/nginx") or REPOSITORY / ".build/nginx/usr/sbin/nginx"
URI = "pkcs11:token=enclave;object=device"
PRIVATE, CERTIFICATE = f"{URI};type=private", f"{URI};type=cert"
REQUEST, GREETING = b"GET / HTTP/1.0\r\n\r\n", b"Hello, device\n"
KEYS = {"plain": "", "when-unlocked": "--accessible when-unlocked"}


def find_provider():
    """Debian 12 has no pkcs11-provider."""
    installed = next(Path("/usr/lib").glob("*/ossl-modules/pkcs11.so"), None)
    return os.environ.get("PKCS11_PROVIDER") or installed


PROVIDER = find_provider()


def client(test):
    @functools.wraps(test)
    def prepared(world):
        if world.rules:
            world.set_passcode()
        world.make_key(rules=world.rules)
        world.certify()
        world.variables["PKCS11_MODULE_PATH"] = str(world.module_path)
        test(world)

    prepared.variants = {
        f"[{key},{agent}]": {"rules": rules, "is_resident": is_resident}
        for key, rules in KEYS.items()
        for agent, is_resident in AGENTS.items()
    }
    return prepared


def verify_der(world, signature):
    world.public["device"].verify(signature, MESSAGE, ec.ECDSA(hashes.SHA256()))


def openssh_line(world):
    form = serialization.Encoding.OpenSSH, serialization.PublicFormat.OpenSSH
    return world.public["device"].public_bytes(*form)


@client
def test_client_pkcs11_tool(world):
    def tool(line, data=b""):
        world.write("input", data)
        words = f"--token-label enclave -i input -o result {line}".split()
        world.tool("pkcs11-tool --module", world.module_path, *words)
        return (world / "result").read_bytes()

    sign = "--sign --label device --signature-format openssl -m"
    verify_der(world, tool(f"{sign} ECDSA", DIGEST))
    verify_der(world, tool(f"{sign} ECDSA-SHA256", MESSAGE))
    peer = new_key()
    form = serialization.Encoding.DER, serialization.PublicFormat.SubjectPublicKeyInfo
    shared = tool("--derive -m ECDH1-DERIVE", peer.public_key().public_bytes(*form))
    assert shared == peer.exchange(ec.ECDH(), world.public["device"])


@client
def test_client_p11tool(world):
    world.tool("p11tool --provider", world.module_path, "--test-sign", PRIVATE)
    export = ("--export", f"{URI};type=public")
    pem = world.tool("p11tool --provider", world.module_path, *export)
    exported = serialization.load_pem_public_key(pem)
    assert exported.public_numbers() == world.public["device"].public_numbers()


@client
def test_client_ssh_keygen(world):
    assert openssh_line(world) in world.tool("ssh-keygen -D", world.module_path)


def log_in(world, *flags):
    world.write("authorized", openssh_line(world))
    world.tool("ssh-keygen -q -t ed25519 -f host -N", "")
    options = [
        f"ProxyCommand={HERE}/sshd-on-a-pipe.sh",
        "IdentityFile=none",
        "UserKnownHostsFile=known",
        "StrictHostKeyChecking=no",
        "PreferredAuthentications=publickey",
    ]
    words = [*(f"-o{option}" for option in options), *flags, "guest@server", "echo in"]
    assert world.tool("ssh -F none", *words) == b"in\n"


@client
def test_client_ssh_login(world):
    log_in(world, "-I", world.module_path)


@client
def test_client_ssh_agent(world):
    socket = world / "ssh-agent"
    # Being set-group-id, it would drop LD_LIBRARY_PATH, which a debug build may need.
    program = shutil.copyfile(shutil.which("ssh-agent"), world / "ssh-agent-program")
    program.chmod(0o700)
    with world.server([program, "-D", "-a", socket, "-P", world.module_path], socket):
        world.variables["SSH_AUTH_SOCK"] = str(socket)
        world.variables |= {"SSH_ASKPASS": "echo", "SSH_ASKPASS_REQUIRE": "force"}
        world.tool("ssh-add -s", world.module_path)
        log_in(world)
        world.tool("ssh-add -e", world.module_path)


@client
def test_client_openssl_engine(world):
    line = "openssl dgst -sha256 -engine pkcs11 -keyform engine -sign"
    verify_der(world, world.tool(line, PRIVATE, "message"))


if PROVIDER:

    @client
    def test_client_openssl_provider(world):
        settings = f"""
            openssl_conf = top
            [top]
            providers = all
            [all]
            default = base
            pkcs11 = token
            [base]
            activate = 1
            [token]
            module = {PROVIDER}
            pkcs11-module-path = {world.module_path}
            activate = 1
        """
        world.variables["OPENSSL_CONF"] = str(world.write("conf", settings.encode()))
        verify_der(world, world.tool("openssl dgst -sha256 -sign", PRIVATE, "message"))


@client
def test_client_curl(world):
    # OpenSSL's engine gives a program only one certificate.
    url = f"https://127.0.0.1:{world.authority.serve(knows_intermediate=True)}/"
    identity = ("--cert", CERTIFICATE, "--key", PRIVATE)
    assert world.tool("curl -sS --cacert ca.crt", *identity, url) == GREETING
    assert world.execute(["curl", "--cacert", "ca.crt", url]).returncode != 0


@client
def test_client_gnutls(world):
    port = world.authority.serve(knows_intermediate=True)
    command = ["gnutls-cli", "--provider", world.module_path, "--x509cafile", "ca.crt"]
    command += ["--x509certfile", CERTIFICATE, "--x509keyfile", PRIVATE]
    # Its status is a failure when a server closes without TLS's own farewell.
    result = world.execute([*command, "-p", str(port), "127.0.0.1"], REQUEST)
    assert GREETING in result.stdout, result


def serve_with_nginx(world, user):
    """The master loads the key, and forks two workers. A reload forks two more."""
    socket = world / "nginx"
    temporary = ("client_body", "proxy", "fastcgi", "uwsgi", "scgi")
    settings = f"""
        {"".join(f"env {name};" for name in world.variables)}
        user {user}; daemon off; pid nginx.pid; worker_processes 2; ssl_engine pkcs11; events {{}}
        http {{
          access_log off; {"".join(f"{name}_temp_path temporary;" for name in temporary)}
          server {{
            listen unix:{socket} ssl; ssl_protocols TLSv1.2 TLSv1.3; return 200 $pid;
            ssl_certificate device.crt; ssl_certificate_key "engine:pkcs11:{PRIVATE}";
          }}
        }}
    """
    world.write("nginx.conf", settings.encode())
    command = [NGINX, "-e", "stderr", "-p", world.folder]

    def worker(*flags):
        line = "curl -sS --cacert ca.crt https://localhost/ --unix-socket"
        return int(world.tool(line, socket, *flags))

    with world.server([*command, "-c", "nginx.conf"], socket) as nginx:
        first = worker()
        os.kill(first, signal.SIGSTOP)
        until(lambda: ") T " in Path(f"/proc/{first}/stat").read_text(), "it to stop")
        second = worker("--tls-max", "1.2")
        os.kill(first, signal.SIGCONT)
        nginx.process.send_signal(signal.SIGHUP)
        until(lambda: worker() not in (first, second), "a new worker")
        assert nginx.stop() == 0
    log = nginx.log.read_text()
    assert not re.search(r"\[(alert|crit|emerg)\]|unknown process", log), log


@client
def test_client_nginx(world):
    serve_with_nginx(world, "root")


def test_nginx_workers_of_another_user_sign_through_a_confined_agent(world):
    need_root()
    world.folder.chmod(0o711)
    world.make_key()
    world.certify()
    world.start_agent("-k", "device", "--allow-user", "nobody")
    world.variables["PKCS11_MODULE_PATH"] = str(world.module_path)
    serve_with_nginx(world, "nobody nogroup")


def make_nss_database(world):
    (world / ".pki/nssdb").mkdir(parents=True)
    database = "sql:.pki/nssdb"
    world.tool("certutil -N --empty-password -d", database)
    world.tool("certutil -A -n ca -t C,, -i ca.crt -d", database)
    line = "modutil -force -add enclave -dbdir"
    world.tool(line, database, "-libfile", world.module_path)
    return database


@client
def test_client_nss_lists(world):
    database = make_nss_database(world)
    certificates = world.tool("certutil -L -h enclave -d", database)
    assert re.search(rb"enclave:device +u,u,u", certificates), certificates
    keys = world.tool("certutil -K -h enclave -d", database)
    assert re.search(rb" ec .* (enclave:)?device\n", keys), keys


@client
def test_client_nss_connects(world):
    port = world.authority.serve(knows_intermediate=False)
    line = f"tstclnt -d {make_nss_database(world)} -h 127.0.0.1 -p {port}"
    line += " -V tls1.3:tls1.3 -n enclave:device -A request"
    world.write("request", REQUEST)
    result = world.execute(line.split())
    assert GREETING in result.stdout, result


@client
def test_client_java(world):
    world.write("token.cfg", f'name=enclave\nlibrary="{world.module_path}"\n'.encode())
    quick_start = "java -XX:TieredStopAtLevel=1 -XX:+UseSerialGC"
    verify_der(world, world.tool(quick_start, HERE / "Sign.java"))


@client
def test_client_python(world):
    signature = world.tool(PYTHON, HERE / "sign_with_python_pkcs11.py", data=DIGEST)
    verify(world.public["device"], signature)


@client
def test_client_chromium(world):
    make_nss_database(world)
    # Chromium sends a chain only to a server that names its roots, which Python's cannot.
    world.authority.issue_to_server()
    line = "openssl s_server -accept 127.0.0.1:0 -www -CAfile ca.crt -Verify 2 -verify_return_error"
    line += " -cert server.crt -cert_chain server.crt -key server.key"
    log = world / "server.log"

    def address():
        return re.search(r"ACCEPT (\S+)\n", log.read_text())

    with Server(line.split(), address, log):
        page = world.tool(HERE / "headless-chromium.sh", f"https://{address()[1]}/")
    assert b"Subject: CN=device" in page, page
