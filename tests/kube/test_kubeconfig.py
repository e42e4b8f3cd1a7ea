"""What kubectl accepts is accepted, and still verified: old CAs, and the fields of a kubeconfig."""

import asyncio
import base64
import json
import os
import ssl
import sys
from datetime import UTC, datetime, timedelta
from types import SimpleNamespace

import pytest
from aiohttp import web
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import rsa

from pilotage.errors import Refusal
from pilotage.federation import kubeconfig as site_kubeconfig
from pilotage.kube import config, connection, kinds, transport
from pilotage.kube.client import ApiError, Kube

NAME = "kubernetes.example"


class Issued:
    """A certificate as older installers made them: with no key identifiers, and a CA with no key usage."""

    def __init__(self, name, issuer=None, authority=False, bits=2048):
        self.key = rsa.generate_private_key(65537, bits)
        self.name = x509.Name.from_rfc4514_string(f"CN={name}")
        now, issuer = datetime.now(UTC), issuer or self
        builder = x509.CertificateBuilder(
            issuer.name, self.name, self.key.public_key(), 1, now - timedelta(1), now + timedelta(1)
        ).add_extension(x509.BasicConstraints(authority, None), critical=False)
        if not authority:
            builder = builder.add_extension(x509.SubjectAlternativeName([x509.DNSName(name)]), critical=False)
        self.pem = builder.sign(issuer.key, hashes.SHA256()).public_bytes(serialization.Encoding.PEM)
        self.key_pem = self.key.private_bytes(
            serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()
        )


ROOT = Issued("root", authority=True)
INTERMEDIATE = Issued("intermediate", ROOT, authority=True)
SMALL = Issued("small", authority=True, bits=1024)


@pytest.fixture(autouse=True)
def strict_by_default(monkeypatch):
    """Give any Python the defaults of 3.13, which pods run."""
    create = ssl.create_default_context

    def strict(*arguments, **options):
        context = create(*arguments, **options)
        context.verify_flags |= ssl.VERIFY_X509_STRICT
        return context

    monkeypatch.setattr(ssl, "create_default_context", strict)


@pytest.fixture
async def serve(tmp_path):
    """A function that starts an API server on loopback, which answers with who asked, and returns its port."""
    runners = []

    async def handler(request):
        peer = request.transport.get_extra_info("peercert")
        return web.json_response({"token": request.headers.get("Authorization"), "certified": bool(peer)})

    async def start(issuer=ROOT, name="localhost"):
        own = Issued(name, issuer)
        (tmp_path / "server.pem").write_bytes(own.pem + own.key_pem)
        tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        tls.load_cert_chain(tmp_path / "server.pem")
        tls.load_verify_locations(cadata=ROOT.pem.decode())
        tls.verify_mode = ssl.CERT_OPTIONAL
        runners.append(runner := web.ServerRunner(web.Server(handler)))
        await runner.setup()
        await web.TCPSite(runner, "127.0.0.1", 0, ssl_context=tls).start()
        return runner.addresses[0][1]

    yield start
    for runner in runners:
        await runner.cleanup()


def content(port, trusted=ROOT, user=None, **cluster):
    cluster = {key.replace("_", "-"): value for key, value in cluster.items()}
    cluster = {"server": f"https://localhost:{port}"} | cluster
    if trusted:
        cluster["certificate-authority-data"] = base64.b64encode(trusted.pem).decode()
    return {
        "clusters": [{"name": "c", "cluster": cluster}],
        "contexts": [{"name": "c", "context": {"cluster": "c", "user": "u"}}],
        "users": [{"name": "u", "user": user or {"token": "t"}}],
        "current-context": "c",
    }


def load(folder, body):
    (folder / "config").write_text(json.dumps(body))
    return config.load(str(folder / "config"))


async def ask(given):
    kube = Kube(given)
    try:
        await kube.get(kinds.POD, "ns", "first")
        return await kube.get(kinds.POD, "ns", "second")
    finally:
        await kube.close()


@pytest.fixture(params=["command line", "hub", "pod"])
def connect(request, tmp_path, monkeypatch):
    """A function that returns the connection to a port, in each of the ways in which Pilotage makes one."""

    def connection_to(port, trusted):
        if request.param == "command line":
            return load(tmp_path, content(port, trusted))
        if request.param == "hub":
            return site_kubeconfig.read(json.dumps(content(port, trusted)).encode())
        for name, value in {"ca.crt": trusted.pem, "token": b"t", "namespace": b"ns"}.items():
            (tmp_path / name).write_bytes(value)
        monkeypatch.setattr(connection, "SERVICE_ACCOUNT", tmp_path)
        monkeypatch.setenv("KUBERNETES_SERVICE_HOST", "localhost")
        monkeypatch.setenv("KUBERNETES_SERVICE_PORT", str(port))
        return connection.in_pod()

    return connection_to


@pytest.mark.parametrize("authority", [ROOT, INTERMEDIATE, SMALL], ids=["old", "intermediate", "small"])
async def test_a_ca_that_kubectl_accepts_is_accepted(serve, connect, authority):
    assert (await ask(connect(await serve(authority), authority)))["token"] == "Bearer t"


@pytest.mark.parametrize(("issuer", "name"), [(SMALL, "localhost"), (ROOT, NAME)], ids=["issuer", "name"])
async def test_a_certificate_from_another_ca_or_for_another_name_is_refused(serve, connect, issuer, name):
    with pytest.raises(ApiError, match="CERTIFICATE_VERIFY_FAILED"):
        await ask(connect(await serve(issuer, name), ROOT))


async def test_a_key_with_no_value_is_not_set(serve, tmp_path):
    body = content(await serve(), user={"token": "t", "exec": None}, tls_server_name=None, proxy_url=None)
    assert await ask(load(tmp_path, body))


async def test_tls_server_name_is_the_name_that_is_verified(serve, tmp_path):
    port = await serve(name=NAME)
    assert await ask(load(tmp_path, content(port, tls_server_name=NAME)))
    joined = site_kubeconfig.write(f"https://localhost:{port}", ROOT.pem, "t", server_name=NAME)
    assert await ask(site_kubeconfig.read(joined.encode()))
    with pytest.raises(ApiError, match="CERTIFICATE_VERIFY_FAILED"):
        await ask(load(tmp_path, content(await serve(), tls_server_name=NAME)))


@pytest.fixture
async def proxy():
    """The address of an HTTP proxy that wants the login `me:s3cret`, and the list of the tunnels that it has made."""
    tunnels = []

    async def pipe(reader, writer):
        while chunk := await reader.read(4096):
            writer.write(chunk)
        writer.close()

    async def tunnel(reader, writer):
        head = await reader.readuntil(b"\r\n\r\n")
        if base64.b64encode(b"me:s3cret") not in head:
            writer.write(b"HTTP/1.1 407 Login needed\r\nContent-Length: 0\r\n\r\n")
            return writer.close()
        tunnels.append(port := int(head.split()[1].rpartition(b":")[2]))
        answers, requests = await asyncio.open_connection("127.0.0.1", port)
        writer.write(b"HTTP/1.1 200 OK\r\n\r\n")
        await asyncio.gather(pipe(reader, requests), pipe(answers, writer))

    server = await asyncio.start_server(tunnel, "127.0.0.1", 0)
    yield f"127.0.0.1:{server.sockets[0].getsockname()[1]}", tunnels
    server.close()


async def test_proxy_url_goes_before_the_environment(serve, proxy, tmp_path, monkeypatch):
    monkeypatch.setenv("no_proxy", "*")
    (address, tunnels), port = proxy, await serve(name=NAME)
    assert await ask(
        load(tmp_path, content(port, tls_server_name=NAME, proxy_url=f"http://me:s3cret@{address}"))
    )
    assert tunnels == [port]
    with pytest.raises(ApiError, match="407") as raised:
        await ask(load(tmp_path, content(port, proxy_url=f"http://you:s3cret@{address}")))
    assert "s3cret" not in str(raised.value)


@pytest.mark.parametrize("url", ["socks5://me:s3cret@127.0.0.1:1", "http://me:s3cret@[", "s3cret"])
def test_a_proxy_that_cannot_be_used_is_refused_without_being_quoted(tmp_path, url):
    with pytest.raises(Refusal, match="proxy-url") as raised:
        load(tmp_path, content(1, proxy_url=url))
    assert "s3cret" not in str(raised.value)


def plugin(folder, status):
    """Write a credential plugin that prints this status and counts its runs, and return its `exec`."""
    count = f"open({str(folder / 'runs')!r}, 'a').write('ran')"
    script = f"#!{sys.executable}\n{count}\nprint({json.dumps({'status': status})!r})"
    (folder / "plugin").write_text(script)
    (folder / "plugin").chmod(0o700)
    return {"exec": {"apiVersion": "client.authentication.k8s.io/v1", "command": "./plugin"}}


@pytest.mark.parametrize("login", ["tokenFile", "certificate", "plugin"])
async def test_a_path_is_relative_to_the_file_that_has_it(serve, tmp_path, monkeypatch, login):
    first, clusters, users = folders = [tmp_path / name for name in ("first", "clusters", "users")]
    for folder in folders:
        folder.mkdir()
    client = Issued("me", ROOT)
    (clusters / "ca.crt").write_bytes(ROOT.pem)
    for name, value in {"token": b"t", "me.crt": client.pem, "me.key": client.key_pem}.items():
        (users / name).write_bytes(value)
    user = {
        "tokenFile": {"tokenFile": "token"},
        "certificate": {"client-certificate": "me.crt", "client-key": "me.key"},
        "plugin": plugin(users, {"token": "t"}),
    }[login]
    whole = content(await serve(), None, user, certificate_authority="ca.crt")
    for folder, keys in (
        (first, ("contexts", "current-context")),
        (clusters, ["clusters"]),
        (users, ["users"]),
    ):
        (folder / "config").write_text(json.dumps({key: whole[key] for key in keys}))
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("KUBECONFIG", os.pathsep.join(f"{folder.name}/config" for folder in folders))
    certified = login == "certificate"
    assert await ask(config.load()) == {"token": None if certified else "Bearer t", "certified": certified}


async def test_a_credential_plugin_may_give_a_certificate(serve, tmp_path):
    client = Issued("me", ROOT)
    user = plugin(
        tmp_path, {"clientCertificateData": client.pem.decode(), "clientKeyData": client.key_pem.decode()}
    )
    assert await ask(load(tmp_path, content(await serve(), user=user))) == {"token": None, "certified": True}
    assert (tmp_path / "runs").read_text() == "ran"


@pytest.mark.parametrize("connect", ["pod"], indirect=True)
async def test_a_pod_takes_up_its_rotated_token_though_the_old_one_still_works(
    serve, connect, tmp_path, monkeypatch
):
    clock = SimpleNamespace(monotonic=lambda: 0)
    monkeypatch.setattr(transport, "time", clock)
    kube = Kube(connect(await serve(), ROOT))

    async def token_at(seconds):
        clock.monotonic = lambda: seconds
        return (await kube.get(kinds.POD, "ns", "a"))["token"]

    assert await token_at(0) == "Bearer t"
    (tmp_path / "token").write_text("rotated")
    assert [await token_at(30), await token_at(61)] == ["Bearer t", "Bearer rotated"]
    (tmp_path / "token").unlink()
    assert await token_at(200) == "Bearer rotated"
    await kube.close()
