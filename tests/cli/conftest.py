"""Fixtures that run the real command line against a fake API server, which only stores and lists."""

import json
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import NamedTuple
from urllib.parse import parse_qs, urlsplit

import pytest

from pilotage.api import meta
from pilotage.cli.main import main

OURS = "/apis/pilotage.dev/v1alpha1/namespaces/default"
CORE = "/api/v1/namespaces/default"
LISTED = ("clusters", "/pilots", "/pods", "operations", "/secrets", "claims")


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
    """Serves the objects of an Api."""

    def log_message(self, *_):
        pass

    def answer(self, code, body):
        self.send_response(code)
        self.send_header("Content-Type", "application/json")
        self.end_headers()
        self.wfile.write(json.dumps(body).encode())

    def body(self):
        return json.loads(self.rfile.read(int(self.headers["Content-Length"])))

    def selects(self, labels):
        selector = "".join(parse_qs(urlsplit(self.path).query).get("labelSelector", ()))
        return set(filter(None, selector.split(","))) <= {f"{key}={value}" for key, value in labels.items()}

    def do_GET(self):
        api, path = self.server, urlsplit(self.path).path
        if path in api.objects:
            self.answer(200, api.objects[path])
        elif path.endswith("/log") and (log := api.logs.get(path.split("/")[-2])):
            self.send_response(200)
            self.end_headers()
            self.wfile.write(log.encode())
        elif api.has_crds and path.endswith(LISTED):
            items = [body for key, body in api.objects.items() if key.rpartition("/")[0] == path]
            items = [item for item in items if self.selects(item["metadata"].get("labels", {}))]
            self.answer(200, {"items": items, "metadata": {"resourceVersion": "1"}})
        else:
            self.answer(404, {"message": "not found"})

    def do_POST(self):
        body = self.body()
        metadata = body["metadata"]
        metadata |= {
            "name": metadata.get("name") or metadata["generateName"] + "abcde",
            "resourceVersion": "1",
        }
        self.server.created.append(body)
        self.server.objects[f"{urlsplit(self.path).path}/{metadata['name']}"] = body | self.server.outcome
        self.answer(201, body)

    def do_DELETE(self):
        self.body()
        self.answer(200, self.server.objects.pop(urlsplit(self.path).path))


class Api(ThreadingHTTPServer):
    """The fake API server. `objects` holds bodies by path, and what is created gets the status `outcome`."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.objects = {"/version": {"gitVersion": "v1.34.0"}}
        self.created = []
        self.has_crds = True
        self.logs = {}
        self.outcome = {"status": {"phase": "Succeeded", "message": "done"}}

    def put(self, collection, name, metadata=(), **parts):
        body = {"metadata": {"name": name, "namespace": "default", **dict(metadata)}, **parts}
        self.objects[f"{collection}/{name}"] = body
        return body

    def add_shop(self):
        conditions = [
            {"type": condition, "status": "True", "reason": condition} for condition in ("Ready", "Healthy")
        ]
        status = {"observedGeneration": 1, "phase": "Healthy", "readyReplicas": 2, "primary": "shop-mysql-0"}
        spec = {"version": "8.4", "replicas": 2, "storage": {"size": "1Gi"}, "users": [{"name": "App_RW"}]}
        status["conditions"] = conditions
        self.shop = self.put(f"{OURS}/mysqlclusters", "shop", {"generation": 1}, spec=spec, status=status)
        selector = {"statefulset.kubernetes.io/pod-name": "shop-mysql-1"}
        self.service = self.put(f"{CORE}/services", "shop-mysql-primary", spec={"selector": selector})
        self.reports = [self._add_member(*pair) for pair in enumerate(("replica", "primary"))]

    def _add_member(self, number, role):
        name = f"shop-mysql-{number}"
        labels = {meta.ENGINE: "mysql", meta.CLUSTER: "shop"}
        self.put(f"{CORE}/pods", name, {"uid": name, "labels": labels}, spec={"nodeName": f"node{number}"})
        report = {"podUID": name, "role": role, "state": "Serving", "healthy": True}
        return self.put(f"{OURS}/pilots", name, {"labels": labels}, status=report)["status"]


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
