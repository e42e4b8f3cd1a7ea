"""Fixtures that run the real command line against a `Store` that is served over HTTP."""

import json
import re
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import NamedTuple
from urllib.parse import parse_qsl, urlsplit

import pytest

from pilotage.api import cassandra, federation, meta, mysql, operation, pilot, search
from pilotage.cli.main import main
from pilotage.kube import kinds
from pilotage.kube.client import ApiError
from tests.kube.store import NAMESPACE, Store

CLUSTERS = (mysql.KIND, cassandra.KIND, search.OPENSEARCH.kind, search.ELASTICSEARCH.kind)
SERVED = (*CLUSTERS, pilot.KIND, operation.KIND, federation.SITE)
SERVED += (kinds.POD, kinds.SECRET, kinds.CLAIM, kinds.SERVICE)
PATH = re.compile(
    r"/(?:api|apis/[^/]+)/[^/]+(?:/namespaces/(?P<namespace>[^/]+))?"
    r"/(?P<plural>[^/]+)(?:/(?P<name>[^/]+))?(?P<log>/log)?"
)


class Result(NamedTuple):
    """The exit code, stdout and stderr of one command."""

    code: int
    out: str
    err: str


@pytest.fixture
def cli(monkeypatch, capsys, tmp_path):
    """A function that runs `pilotage` in this process, and returns its Result."""
    monkeypatch.setenv("KUBECONFIG", str(tmp_path / "kubeconfig"))
    monkeypatch.delenv("KUBERNETES_SERVICE_HOST", raising=False)

    def run(*arguments):
        monkeypatch.setattr(sys, "argv", ["pilotage", *map(str, arguments)])
        with pytest.raises(SystemExit) as ended:
            main()
        return Result(ended.value.code, *capsys.readouterr())

    return run


class Handler(BaseHTTPRequestHandler):
    """Turns a request into a call of an Api, and its result or ApiError into the response."""

    def log_message(self, *_):
        pass

    def do_GET(self):
        url, length = urlsplit(self.path), int(self.headers.get("Content-Length", 0))
        body = json.loads(self.rfile.read(length)) if length else None
        try:
            code, answer = 200, self.server.answer(self.command, url.path, dict(parse_qsl(url.query)), body)
        except ApiError as error:
            code, answer = error.code, {"message": str(error)}
        self.send_response(code)
        self.end_headers()
        self.wfile.write((answer if isinstance(answer, str) else json.dumps(answer)).encode())

    do_POST = do_PATCH = do_DELETE = do_GET


class Api(ThreadingHTTPServer):
    """An API server with the namespaces `default`, which is in `store`, and `other`.

    A kind that is not in `served` is not found. What is created gets the status `outcome`.
    """

    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.stores = {namespace: Store(namespace) for namespace in (NAMESPACE, "other")}
        self.store = self.stores[NAMESPACE]
        self.served = SERVED
        self.created = []
        self.logs = {}
        self.outcome = {"phase": "Succeeded", "message": "done"}

    def answer(self, method, path, query, body):
        """Return the body of the response to a request, or raise ApiError."""
        if path == "/version":
            return {"gitVersion": "v1.34.0"}
        namespace, plural, name, log = _found(PATH.fullmatch(path)).groups()
        kind = _found(next((kind for kind in self.served if kind.plural == plural), None))
        store = self.stores.get(namespace or NAMESPACE) or Store(namespace)
        if method == "POST":
            return self._create(store, kind, body)
        if method == "PATCH":
            return store.patch(kind, name, body)
        if method == "DELETE":
            required = body["preconditions"]
            store.delete(kind, name, uid=required.get("uid"), version=required.get("resourceVersion"))
            return {}
        if name:
            return _found(self.logs.get(name) if log else store.get(kind, name))
        selectors = {key: value for key, value in query.items() if key.endswith("Selector")}
        sources = [store] if namespace else self.stores.values()
        items = [item for source in sources for item in source.select(kind, **selectors)]
        return {"items": items, "metadata": {"resourceVersion": str(store.version)}}

    def _create(self, store, kind, body):
        self.created.append(created := store.create(kind, body))
        if self.outcome:
            store.patch(kind, created["metadata"]["name"], {"status": self.outcome}, "status")
        return created

    def put(self, kind, name, metadata=(), **parts):
        self.store.put(kind, {"metadata": {"name": name, **dict(metadata)}, **parts})

    def set_status(self, kind, name, **fields):
        """Apply a merge patch to an object's status."""
        self.store.patch(kind, name, {"status": fields}, "status")

    def set_primary(self, member):
        """Point the write Service of `shop` at a member, or with None at no member."""
        spec = {"selector": {"statefulset.kubernetes.io/pod-name": member}} if member else {}
        self.put(kinds.SERVICE, "shop-mysql-primary", spec=spec)

    @property
    def shop(self):
        return self.store.get(mysql.KIND, "shop")

    def add_shop(self):
        conditions = [
            {"type": condition, "status": "True", "reason": condition} for condition in ("Ready", "Healthy")
        ]
        status = {"observedGeneration": 1, "phase": "Healthy", "readyReplicas": 2, "primary": "shop-mysql-0"}
        spec = {"version": "8.4", "replicas": 2, "storage": {"size": "1Gi"}, "users": [{"name": "App_RW"}]}
        status["conditions"] = conditions
        self.put(mysql.KIND, "shop", {"generation": 1}, spec=spec, status=status)
        self.set_primary("shop-mysql-1")
        for number, role in enumerate(("replica", "primary")):
            self._add_member(number, role)

    def _add_member(self, number, role):
        name = f"shop-mysql-{number}"
        labels = {meta.ENGINE: "mysql", meta.CLUSTER: "shop"}
        self.put(kinds.POD, name, {"uid": name, "labels": labels}, spec={"nodeName": f"node{number}"})
        report = {"podUID": name, "role": role, "state": "Serving", "healthy": True}
        self.put(pilot.KIND, name, {"labels": labels}, status=report)


def _found(value):
    if not value:
        raise ApiError(404, "not found")
    return value


@pytest.fixture
def api(tmp_path, monkeypatch):
    """A running Api with the MySQL cluster `shop`, and a kubeconfig that points at it."""
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with Api() as server:
        kubeconfig = {
            "current-context": "test",
            "contexts": [{"name": "test", "context": {"cluster": "test", "user": "test"}}],
            "clusters": [{"name": "test", "cluster": {"server": f"http://127.0.0.1:{server.server_port}"}}],
            "users": [{"name": "test", "user": {"token": "test"}}],
        }
        (tmp_path / "kubeconfig").write_text(json.dumps(kubeconfig))
        server.add_shop()
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()


@pytest.fixture
def kubectl(tmp_path, monkeypatch):
    """Put an empty file named kubectl on the PATH, for verbs that only check that it is there."""
    (tmp_path / "kubectl").touch(0o755)
    monkeypatch.setenv("PATH", str(tmp_path))
