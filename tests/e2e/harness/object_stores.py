"""MinIO and Azurite in a test's namespace. Both take only HTTPS, with a private CA, and keys made for the test."""

import base64
import contextlib
import hashlib
import hmac
import json
import secrets as random
import socket
import ssl
from datetime import UTC, datetime
from email.utils import formatdate
from http.client import HTTPSConnection
from urllib.parse import urlsplit

import msgspec

from pilotage.api.backup import StoreSpec
from pilotage.backup.repository.bucket import Bucket
from pilotage.cluster.security import pki
from pilotage.install.deployment import RESTRICTED
from pilotage.kube import secrets
from pilotage.lab import object_stores
from tests.e2e.harness import kube
from tests.e2e.harness.backups import Vault, apply

PORT = 9000
LOCKED_FOR_A_DAY = (
    "<ObjectLockConfiguration><ObjectLockEnabled>Enabled</ObjectLockEnabled>"
    "<Rule><DefaultRetention><Mode>COMPLIANCE</Mode><Days>1</Days></DefaultRetention></Rule>"
    "</ObjectLockConfiguration>"
)


class Server:
    """A server in a pod. A subclass has its `name`, `image`, `command`, `variables` and `keys`."""

    def start(self, namespace):
        self.namespace, now = namespace, datetime.now(UTC)
        host = f"{self.name}.{namespace}.svc"
        self.url = f"https://{host}:{PORT}"
        authority = pki.authority(self.name, now)
        pair = pki.issue(authority, [host], now)
        self.authority = authority.certificate.decode()
        container = {
            "name": self.name,
            "image": self.image,
            "command": self.command,
            "envFrom": [{"secretRef": {"name": f"{self.name}-variables"}}],
            "securityContext": RESTRICTED,
            "readinessProbe": {"tcpSocket": {"port": PORT}, "periodSeconds": 1},
            "volumeMounts": [{"name": name, "mountPath": f"/{name}"} for name in ("tls", "tmp")],
        }
        volumes = [
            {"name": "tls", "secret": {"secretName": f"{self.name}-tls"}},
            {"name": "tmp", "emptyDir": {}},
        ]
        files = {"public.crt": pair.certificate, "private.key": pair.key}
        apply(namespace, "Secret", f"{self.name}-tls", data=secrets.data(files))
        apply(namespace, "Secret", f"{self.name}-variables", stringData=self.variables)
        apply(
            namespace, "Service", self.name, spec={"selector": {"app": self.name}, "ports": [{"port": PORT}]}
        )
        pod = {"containers": [container], "volumes": volumes, "enableServiceLinks": False}
        metadata = {"name": self.name, "labels": {"app": self.name}}
        body = {"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": pod}
        kube.kubectl("-n", namespace, "create", "-f-", stdin=json.dumps(body))
        return self

    def wait(self):
        def answers():
            address = urlsplit(self.url)
            with contextlib.suppress(OSError), socket.create_connection((address.hostname, address.port), 1):
                return self.request("GET", "/", {})[0] < 500
            return False

        kube.until(answers, f"{self.name} to answer")

    def request(self, method, target, headers, body=""):
        trust = ssl.create_default_context(cadata=self.authority)
        with contextlib.closing(
            HTTPSConnection(urlsplit(self.url).netloc, context=trust, timeout=60)
        ) as link:
            link.request(method, target, body, headers)
            response = link.getresponse()
            return response.status, response.read().decode()

    def send(self, *request):
        status, text = self.request(*request)
        assert status < 300, text
        return text


class MinIO(Server):
    name, image = "minio", object_stores.MINIO
    command = ("minio", "server", "/tmp/data", f"--address=:{PORT}", "--certs-dir=/tls")

    def __init__(self):
        self.user, self.password = random.token_hex(8), random.token_hex(16)
        self.keys = {"AWS_ACCESS_KEY_ID": self.user, "AWS_SECRET_ACCESS_KEY": self.password}
        self.variables = {"MINIO_ROOT_USER": self.user, "MINIO_ROOT_PASSWORD": self.password} | {
            f"MINIO_{feature}": "off" for feature in ("UPDATE", "BROWSER", "CALLHOME_ENABLE")
        }

    def vault(self, name, locked=False):
        """Create a bucket, and return a store in it."""
        self.wait()
        self.signed("PUT", f"/{name}", **{"x-amz-bucket-object-lock-enabled": str(locked).lower()})
        if locked:
            digest = base64.b64encode(hashlib.md5(LOCKED_FOR_A_DAY.encode()).digest()).decode()
            self.signed("PUT", f"/{name}", "object-lock=", LOCKED_FOR_A_DAY, **{"content-md5": digest})
        return ServerVault(name, f"s3://{name}/prod", self.url, self)

    def signed(self, method, path, query="", body="", **headers):
        """Make a request with AWS's Signature Version 4, for what obstore cannot do, and return its text."""
        now, content = f"{datetime.now(UTC):%Y%m%dT%H%M%SZ}", hashlib.sha256(body.encode()).hexdigest()
        headers |= {"host": urlsplit(self.url).netloc, "x-amz-date": now, "x-amz-content-sha256": content}
        names, scope = ";".join(sorted(headers)), f"{now[:8]}/us-east-1/s3/aws4_request"
        lines = (f"{name}:{value}" for name, value in sorted(headers.items()))
        request = hashlib.sha256("\n".join((method, path, query, *lines, "", names, content)).encode())
        key = f"AWS4{self.password}".encode()
        for text in (*scope.split("/"), f"AWS4-HMAC-SHA256\n{now}\n{scope}\n{request.hexdigest()}"):
            key = hmac.digest(key, text.encode(), "sha256")
        proof = f"AWS4-HMAC-SHA256 Credential={self.user}/{scope},SignedHeaders={names},Signature={key.hex()}"
        return self.send(method, f"{path}?{query}", headers | {"authorization": proof}, body)


class Azurite(Server):
    name, image, account = "azurite", object_stores.AZURITE, "account"
    command = (
        *(
            "node",
            object_stores.AZURITE_BLOB,
            "--disableTelemetry",
            "--disableProductStyleUrl",
            "--location=/tmp",
        ),
        *("--blobHost=0.0.0.0", f"--blobPort={PORT}", "--cert=/tls/public.crt", "--key=/tls/private.key"),
    )

    def __init__(self):
        self.key = random.token_bytes(32)
        encoded = base64.b64encode(self.key).decode()
        self.keys = {"AZURE_STORAGE_ACCOUNT_NAME": self.account, "AZURE_STORAGE_ACCOUNT_KEY": encoded}
        self.variables = {"AZURITE_ACCOUNTS": f"{self.account}:{encoded}"}

    def vault(self, name):
        """Create a container, with a request that is signed by Shared Key, and return a store in it."""
        self.wait()
        headers = {"x-ms-date": formatdate(usegmt=True), "x-ms-version": "2023-11-03"}
        lines = (f"{header}:{value}" for header, value in headers.items())
        path = f"/{self.account}/{name}"
        text = "\n".join(("PUT", *[""] * 11, *lines, f"/{self.account}{path}", "restype:container"))
        proof = base64.b64encode(hmac.digest(self.key, text.encode(), "sha256")).decode()
        headers["authorization"] = f"SharedKey {self.account}:{proof}"
        self.send("PUT", f"{path}?restype=container", headers)
        return ServerVault(name, f"az://{name}/prod", f"{self.url}/{self.account}", self)


class ServerVault(Vault):
    """A store in one of these servers. Its Secret has the store's name."""

    def __init__(self, name, url, endpoint, server):
        self.name, self.secret = name, server.keys | {"ca.crt": server.authority}
        self.spec = {"url": url, "endpoint": endpoint, "credentialsSecret": name}

    def open_in(self, namespace, **changes):
        apply(namespace, "Secret", self.name, stringData=self.secret)
        apply(namespace, "BackupStore", self.name, spec=self.spec | changes)
        return self

    @property
    def bucket(self):
        keys = {key: value.encode() for key, value in self.secret.items()}
        plain = {key: value for key, value in self.spec.items() if key != "encryptionSecret"}
        return Bucket(msgspec.convert(plain, StoreSpec), keys)
