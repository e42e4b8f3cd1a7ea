"""Regions, keys and cloud identities, against stores and token services on loopback."""

import json
import ssl
from datetime import UTC, datetime

import pytest

from pilotage.api.backup import StoreSpec
from pilotage.backup.repository import client_settings
from pilotage.cluster.security import pki
from pilotage.errors import Refusal
from tests.backup.repository.loopback import error, serving

ACCOUNT = {"AZURE_STORAGE_ACCOUNT_NAME": "account"}
MISSING = error(404, "NoSuchKey")


@pytest.fixture
def token(tmp_path):
    (tmp_path / "token").write_text("the-pods-token")
    return str(tmp_path / "token")


@pytest.fixture
def tls(tmp_path):
    """A server's context, and the Secret that trusts it."""
    authority = pki.authority("store", datetime.now(UTC))
    pair = pki.issue(authority, ["127.0.0.1"], datetime.now(UTC))
    (tmp_path / "pair").write_bytes(pair.certificate + pair.key)
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(tmp_path / "pair")
    return context, {"ca.crt": authority.certificate.decode()}


@pytest.mark.parametrize(
    ("own", "variables", "used"),
    [
        ("", {}, "us-east-1"),
        ("", {"AWS_REGION": "", "AWS_DEFAULT_REGION": "default"}, "default"),
        ("", {"AWS_REGION": "pod", "AWS_DEFAULT_REGION": "default"}, "pod"),
        ("own", {"AWS_REGION": "pod", "AWS_ENDPOINT_URL_S3": "http://127.0.0.1:1"}, "own"),
    ],
)
async def test_the_region_is_the_stores_then_the_pods(monkeypatch, own, variables, used):
    for name, value in variables.items():
        monkeypatch.setenv(name, value)
    async with serving(lambda _: MISSING) as server:
        await server.bucket("s3", region=own).get("a")
    assert f"/{used}/s3/" in server.requests[0].headers["authorization"]


async def test_irsa_trades_the_pods_token_for_keys(monkeypatch, token, tls):
    keys = (
        "<AssumeRoleWithWebIdentityResponse><AssumeRoleWithWebIdentityResult><Credentials>"
        "<AccessKeyId>lent</AccessKeyId><SecretAccessKey>s</SecretAccessKey><SessionToken>t</SessionToken>"
        "<Expiration>2999-01-01T00:00:00Z</Expiration>"
        "</Credentials></AssumeRoleWithWebIdentityResult></AssumeRoleWithWebIdentityResponse>"
    )
    answers = [(200, keys), MISSING, error(403, "AccessDenied", "No sts:AssumeRoleWithWebIdentity")]
    async with serving(lambda _: answers.pop(0), tls[0]) as server:
        monkeypatch.setenv("AWS_ENDPOINT_URL_STS", server.url)
        monkeypatch.setenv("AWS_ROLE_ARN", "the-role")
        monkeypatch.setenv("AWS_WEB_IDENTITY_TOKEN_FILE", token)
        assert await server.bucket("s3", tls[1]).get("a") is None
        with pytest.raises(Refusal, match="does not accept this pod's identity") as caught:
            await server.bucket("s3", tls[1]).get("a")
    assert "the-pods-token" in str(server.requests[0]) and "the-pods-token" not in str(caught.value)
    assert "Credential=lent/" in server.requests[1].headers["authorization"]


async def test_eks_pod_identity_trades_the_pods_token_for_keys(monkeypatch, token):
    keys = {"AccessKeyId": "lent", "SecretAccessKey": "s", "Token": "t", "Expiration": "2999-01-01T00:00:00Z"}
    async with serving(
        lambda request: (200, json.dumps(keys)) if request.path == "/keys" else MISSING
    ) as server:
        monkeypatch.setenv("AWS_CONTAINER_CREDENTIALS_FULL_URI", f"{server.url}keys")
        monkeypatch.setenv("AWS_CONTAINER_AUTHORIZATION_TOKEN_FILE", token)
        await server.bucket("s3", {}).get("a")
    assert server.requests[0].headers["authorization"] == "the-pods-token"
    assert "Credential=lent/" in server.requests[1].headers["authorization"]


async def test_azures_identity_needs_only_the_accounts_name_and_yields_to_a_sas(monkeypatch, token):
    lent = 200, json.dumps({"access_token": "lent", "expires_in": 3600})
    async with serving(lambda request: lent if request.method == "POST" else MISSING) as server:
        variables = {
            "AUTHORITY_HOST": server.url,
            "CLIENT_ID": "c",
            "TENANT_ID": "t",
            "FEDERATED_TOKEN_FILE": token,
        }
        for name, value in variables.items():
            monkeypatch.setenv(f"AZURE_{name}", value)
        await server.bucket("az", ACCOUNT).get("a")
        await server.bucket("az", ACCOUNT | {"AZURE_STORAGE_SAS_KEY": "?sig=signed"}).get("a")
    traded, as_identity, with_sas = server.requests
    assert traded.path == "/t/oauth2/v2.0/token" and "client_assertion=the-pods-token" in traded.body
    assert as_identity.headers["authorization"] == "Bearer lent"
    assert with_sas.query == {"sig": "signed"}


@pytest.mark.parametrize(("scheme", "secret"), [("s3", {}), ("az", ACCOUNT)])
async def test_a_pod_from_before_its_identity_is_told_to_restart(monkeypatch, scheme, secret):
    async with serving(lambda _: (400, "This node has no identity")) as server:
        for name in ("AWS_METADATA_ENDPOINT", "IDENTITY_ENDPOINT"):
            monkeypatch.setenv(name, server.url.rstrip("/"))
        with pytest.raises(Refusal, match=r"no cloud identity.*restart the pod"):
            await server.bucket(scheme, secret).get("a")
        with pytest.raises(Refusal) as with_keys:
            await server.bucket(scheme).get("a")
    assert "restart" not in str(with_keys.value)


def test_azures_account_is_read_from_its_endpoint():
    spec = StoreSpec(url="az://box", endpoint="https://mine.blob.core.windows.net")
    assert client_settings.config(spec, {})["account_name"] == "mine"


@pytest.mark.parametrize(
    ("scheme", "secret", "cause"),
    [
        ("az", {}, "names no storage account"),
        ("s3", {"AWS_SESSION_TOKEN": "t"}, "lacks the key AWS_ACCESS_KEY_ID"),
        (
            "s3",
            {"AWS_ACCESS_KEY_ID": "who", "AWS_SECRET_ACCESS_KEY": "\n"},
            "lacks the key AWS_SECRET_ACCESS_KEY",
        ),
        ("s3", {"accessKey": "who", "ca.crt": ""}, "has none of the keys"),
        ("s3", {"ca.crt": "text"}, "holds no PEM certificate"),
    ],
)
async def test_a_secret_that_is_not_whole_is_refused_before_any_request(scheme, secret, cause):
    async with serving(lambda _: MISSING) as server:
        with pytest.raises(Refusal, match=cause):
            server.bucket(scheme, secret)
