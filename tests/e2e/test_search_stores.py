"""OpenSearch's S3 plugin against MinIO with a private CA, and against a stand-in for AWS's token service."""

import contextlib
import socket
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qs, urlsplit

import pytest

from pilotage.api.backup import BACKUP
from tests.e2e.harness import kube
from tests.e2e.harness.backups import apply
from tests.e2e.harness.kube import until
from tests.e2e.harness.object_stores import MinIO
from tests.e2e.harness.search import EVERY_ROLE, S3_PLUGIN, OpenSearch, pool, status_of

pytestmark = pytest.mark.long

ROLE = "arn:aws:iam::000000000000:role/search"
SPEC = {"nodePools": [pool("main", 1, EVERY_ROLE)], "plugins": S3_PLUGIN}


class TokenService(BaseHTTPRequestHandler):
    """Keeps each request's fields, and refuses it."""

    def do_POST(self):
        self.server.asked.append(parse_qs(self.rfile.read(int(self.headers["Content-Length"])).decode()))
        self.send_error(403)

    def log_message(self, *_):
        pass


@contextlib.contextmanager
def token_service(neighbour):
    """Serve on this process's address in the lab's network, which is the one that reaches the URL `neighbour`."""
    with socket.create_connection((urlsplit(neighbour).hostname, urlsplit(neighbour).port)) as link:
        address = link.getsockname()[0]
    with ThreadingHTTPServer((address, 0), TokenService) as server:
        server.asked = []
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"http://{address}:{server.server_port}", server.asked
        server.shutdown()


def test_the_server_trusts_the_stores_ca_and_presents_the_pods_token(namespace):
    minio = MinIO().start(namespace)
    vault = minio.vault("locked", locked=True).open_in(namespace)
    apply(namespace, "ConfigMap", "token", data={"token": "a-token"})
    source = OpenSearch(namespace)
    with token_service(minio.url) as (url, asked):
        template = source.pod_template(
            [{"name": "token", "configMap": {"name": "token"}}],
            [{"name": "token", "mountPath": "/var/run/secrets/cloud"}],
            AWS_WEB_IDENTITY_TOKEN_FILE="/var/run/secrets/cloud/token",
            AWS_ROLE_ARN=ROLE,
            AWS_EC2_METADATA_DISABLED="true",
            AWS_ENDPOINT_URL_STS=url,
            OPENSEARCH_JAVA_OPTS=f"-XX:TieredStopAtLevel=1 -Daws.stsEndpointOverride={url}",
        )
        source.apply(**SPEC, podTemplate=template).wait_healthy()
        source.ask("PUT", "/books", {"settings": {"number_of_replicas": 0}})
        source.ask("PUT", "/books/_doc/1", {"title": "Kept"})
        vault.back_up(source, "first", deletionPolicy="Delete")
        vault.back_up(source, "second")
        kube.delete(BACKUP, namespace, "first")
        until(lambda: not source.get(BACKUP, "first"), lambda: vault.status(source, "first"))
        assert len([key for key in vault.files(source) if "/snapshots/snap-" in key]) == 1
        assert asked == []  # The Secret's keys outrank the pod's identity.
        settings = {
            "bucket": "locked",
            "endpoint": minio.url,
            "region": "us-east-1",
            "path_style_access": True,
        }
        assert status_of(source.login(), "PUT", "/_snapshot/own", {"type": "s3", "settings": settings}) == 500
        assert (asked[0]["WebIdentityToken"], asked[0]["RoleArn"]) == (["a-token"], [ROLE])
    copy = OpenSearch(namespace, "copy").apply(**SPEC, fromBackup={"name": "second"}).wait_healthy()
    assert copy.ask("GET", "/books/_source/1") == {"title": "Kept"}
