"""The search shell and ledger, against a TLS server that keeps documents in memory."""

import base64
import dataclasses
import io
import json
import ssl
import sys
import threading
from datetime import UTC, datetime
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import urlsplit

import pytest

from pilotage.cluster.security import pki
from pilotage.engines.search import ledger, shell
from pilotage.engines.search.login import Login, Rejected
from pilotage.errors import Refusal

PASSWORD = "pä:ss"


class Handler(BaseHTTPRequestHandler):
    """Checks the password, and records each request."""

    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def log_message(self, *_):
        pass

    def do_GET(self):
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        self.server.seen.append((self.command, self.path, body))
        known = base64.b64decode(self.headers["Authorization"].split()[1]).decode() == f"app:{PASSWORD}"
        code, answer = self.server.answer(urlsplit(self.path).path, body) if known else (401, "Unauthorized")
        content = json.dumps(answer).encode()
        self.send_response(code)
        self.send_header("Content-Length", str(len(content)))
        self.end_headers()
        self.wfile.write(content)

    do_PUT = do_POST = do_DELETE = do_GET


class Server(ThreadingHTTPServer):
    """A search server that fails to index every third document."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.seen = []
        self.documents = set()
        self.shard_error = ""

    def answer(self, path, body):
        if "/_doc/" in path:
            key = path.rpartition("/")[2]
            if int(key) % 3 == 0:
                return 503, {"error": {"type": "unavailable_shards_exception"}}
            self.documents.add(key)
        if path.endswith("/_mget"):
            error = {"error": {"type": self.shard_error}}
            return 200, {
                "docs": [
                    {"_id": key} | (error if self.shard_error else {"found": key in self.documents})
                    for key in json.loads(body)["ids"]
                ]
            }
        return (404, {"found": False}) if path == "/missing" else (200, {})


@pytest.fixture
def server(tmp_path):
    now = datetime.now(UTC)
    authority = pki.authority("test", now)
    pair = pki.issue(authority, ["localhost"], now)
    (tmp_path / "pair.pem").write_bytes(pair.certificate + pair.key)
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(tmp_path / "pair.pem")
    with Server() as server:
        server.socket = context.wrap_socket(server.socket, server_side=True)
        place = {"host": "localhost", "port": server.server_port, "authority": authority.certificate.decode()}
        server.login = Login(username="app", password=PASSWORD, **place)
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()


@pytest.fixture
def run(server, monkeypatch):
    def run(*arguments, stdin="", **changes):
        monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(stdin.encode())))
        shell.run(dataclasses.replace(server.login, **changes), arguments)

    return run


@pytest.mark.parametrize(
    ("arguments", "sent"),
    [
        (("get", "_cat/nodes?h=a,b"), ("GET", "/_cat/nodes?h=a,b", b"")),
        (("GET", "/é x?q=a%20b"), ("GET", "/%C3%A9%20x?q=a%20b", b"")),
        (("PUT", "/x", '{"é": 1}'), ("PUT", "/x", '{"é": 1}\n'.encode())),
        (("POST", "/_bulk"), ("POST", "/_bulk", b"{}\n{}\n")),
        (("GET", "/_search", "-"), ("GET", "/_search", b"{}\n{}\n")),
    ],
)
def test_one_request(server, run, capsys, arguments, sent):
    run(*arguments, stdin="{}\n{}")
    assert (server.seen, tuple(capsys.readouterr())) == ([sent], ("{}\n", ""))


def test_a_script_ends_at_its_first_failure(server, run, capsys):
    with pytest.raises(Refusal, match="GET /missing: 404"):
        run(stdin='# a note\nPOST /_flush\n\nPUT /x {"a": 1}\nGET /missing\nDELETE /x\n')
    assert server.seen == [("POST", "/_flush", b""), ("PUT", "/x", b'{"a": 1}\n'), ("GET", "/missing", b"")]
    assert capsys.readouterr().out == '{}\n{}\n{"found": false}\n'


@pytest.mark.parametrize("words", ["/_cat/nodes", "FETCH /", "PUT /x { }"])
def test_what_is_not_a_request_is_not_sent(server, run, words):
    with pytest.raises(shell.Misuse):
        run(*words.split())
    assert not server.seen


@pytest.mark.parametrize("change", [{"host": "127.0.0.1"}, {"authority": ""}])
def test_no_password_goes_to_an_unverified_server(server, run, change):
    with pytest.raises(Refusal, match="CERTIFICATE_VERIFY_FAILED"):
        run("GET", "/", **change)
    assert not server.seen


@pytest.fixture
def written(server, monkeypatch):
    monkeypatch.setattr(ledger, "BATCH", 2)
    # Whatever else the name resolves to, the server is on this address alone.
    monkeypatch.setattr(Login, "dial", lambda self, *_, dial=Login.dial: dial(self, "127.0.0.1", 5))
    with ledger.Ledger(server.login, writers=1, pause=0) as book:
        while len(book.acknowledged) < 5:
            book.wait_for_writes()
    return book


def test_a_ledger_promises_only_what_was_acknowledged(written):
    assert [key for key, _ in written.acknowledged[:5]] == [1, 2, 4, 5, 7]
    assert set(written.errors) == {"503 unavailable_shards_exception"}
    assert written.lost() == []


def test_a_ledger_reports_lost_documents_and_a_lost_index(server, written):
    server.documents -= {"2", "7"}
    assert written.lost() == [2, 7]
    server.shard_error = ledger.INDEX_MISSING
    assert len(written.lost()) == len(written.acknowledged)


def test_a_shard_that_does_not_answer_is_neither_held_nor_lost(server, written):
    server.shard_error = "no_shard_available_action_exception"
    with pytest.raises(Rejected, match="no_shard_available"):
        written.lost(timeout=0)
