import base64
import contextlib
import itertools
import json
from types import SimpleNamespace
from urllib.parse import parse_qs

import pytest

from pilotage.api.cluster import RestoreCheck
from pilotage.backup.repository.pieces import Progress
from pilotage.engines.search.pilot import restore
from pilotage.engines.search.pilot.http import Error, root_cause
from pilotage.engines.search.pilot.restore import MARK, SECURITY_COPY, SECURITY_INDEX

DONE = {"format": 1, "backup": "B", "stage": "state", "done": True}
USERS_OWN = {"search.max_buckets": "7"}
SOURCES = USERS_OWN | {
    MARK: '{"format":1,"backup":"A","done":true}',
    "cluster.routing.allocation.exclude._name": "x-0",
    "archived.gone": "1",
}
OLD_ADMIN, NEW_ADMIN = ({"hash": age, "attributes": {"pilotage": "1"}} for age in ("old", "new"))


class Death(BaseException):
    pass


class Server:
    """A server and its Registry. The snapshot has the security index, and the index `a` of two shards.

    `dies_at` counts the moments before and after each change, and the pilot dies at that one.
    """

    def __init__(self, mark=None, primaries=None, dies_at=None):
        self.settings = {MARK: json.dumps(mark)} if mark else {}
        self.primaries = {} if primaries is None else {"a": primaries, SECURITY_COPY: 2}
        self.users, self.has_repository, self.has_state = {"admin": NEW_ADMIN}, False, False
        self.changes, self.requests, self.hits, self.failed = [], [], 1, 0
        self.dies_at, self._moments = dies_at, itertools.count()

    @contextlib.contextmanager
    def _change(self, what):
        if next(self._moments) == self.dies_at:
            raise Death
        yield
        self.changes.append(what)
        if next(self._moments) == self.dies_at:
            raise Death

    async def registered(self):
        return self.has_repository

    async def register(self, *_, **__):
        await self.unregister()
        with self._change("register"):
            self.has_repository = True

    async def unregister(self):
        with self._change("unregister"):
            self.has_repository = False

    async def call(self, method, path, body=None, **_):
        path, _, query = path.partition("?")
        if method == "GET":
            return self._read(path.split("/")[1:], parse_qs(query))
        with self._change(f"{method} {path}"):
            self._write(method, path.split("/")[1:], body)
        return {}

    def _read(self, path, query):
        match path:
            case ["_cluster", "settings"]:
                return {"persistent": dict(self.settings)}
            case ["_cluster", "health"]:
                found = self.primaries.items()
                return {
                    "indices": {
                        name: {"active_primary_shards": n, "number_of_shards": 2} for name, n in found
                    }
                }
            case ["_snapshot", "pilotage", "b"]:
                assert self.has_repository
                return {"snapshots": [{"indices": ["a", SECURITY_INDEX]}]}
            case ["_nodes"]:
                return {"nodes": {"m": {"roles": ["master"]}, "d": {"roles": ["data"]}}}
            case [index, "_doc", "internalusers"]:
                assert index == SECURITY_INDEX or index in self.primaries
                users = (
                    self.users if index == SECURITY_INDEX else {"admin": OLD_ADMIN, "ada": {"hash": "ada"}}
                )
                source = {"internalusers": base64.b64encode(json.dumps(users).encode())}
                return {"found": True, "_seq_no": 1, "_primary_term": 1, "_source": source}
            case [_, "_doc", _]:
                return {"found": False}
            case [index, "_search"]:
                if index != "a":
                    raise Error(404, f"no such index [{index}]")
                failures = [{"reason": {"reason": "torn"}}] * self.failed
                return {
                    "_shards": {"total": 2, "successful": 2 - self.failed, "failures": failures},
                    "hits": {"total": {"value": self.hits if "q" in query else 1}},
                }
        return {}

    def _write(self, method, path, body):
        match method, path:
            case "PUT", ["_cluster", "settings"]:
                changed = self.settings | body["persistent"]
                self.settings = {name: value for name, value in changed.items() if value is not None}
            case "POST", [*_, "_restore"] if body["include_global_state"]:
                assert self.primaries == {"a": 2, SECURITY_COPY: 2}
                self.settings, self.has_state = dict(SOURCES), True
            case "POST", [*_, "_restore"]:
                assert not self.primaries
                self.requests.append(body)
                self.primaries = {"a": 2, SECURITY_COPY: 2}
            case "PUT", [_, "_doc", "internalusers"]:
                self.users = json.loads(base64.b64decode(body["internalusers"]))
            case "DELETE", [index]:
                self.primaries.pop(index, None)

    def assert_whole(self):
        assert json.loads(self.settings[MARK]) == DONE
        assert self.settings == USERS_OWN | {MARK: self.settings[MARK]}
        assert (self.primaries, self.has_state, self.has_repository) == ({"a": 2}, True, False)
        assert self.users == {"admin": NEW_ADMIN, "ada": {"hash": "ada"}}


async def attempt(server, elected=True, check=None):
    """Have a new pilot try once. Return "" if it reports the backup as restored, and otherwise its failure."""
    failures = []

    @contextlib.asynccontextmanager
    async def source(_):
        manifest = SimpleNamespace(id="B", size=1, shares=[SimpleNamespace(details={})])
        try:
            yield SimpleNamespace(manifest=manifest, repository=None, progress=Progress())
        except Exception as error:
            failures.append(str(error))
            raise

    restorer = restore.Restorer(server, server, SimpleNamespace(restoring=source), lambda: elected)
    await restorer.attempt(SimpleNamespace(check=check, test=False))
    assert (restorer.restored == "B") != bool(failures)
    return "".join(failures)


async def test_another_pilot_finishes_whenever_one_dies():
    repeated = 0
    for moment in itertools.count():
        server = Server(dies_at=moment)
        with contextlib.suppress(Death):
            assert await attempt(server) == ""
            break
        assert await attempt(server) == ""
        server.assert_whole()
        repeated += len(server.requests) - 1
    server.assert_whole()
    assert moment > 20
    assert repeated == 2  # Only between the request for the indices and the mark that notes it.


@pytest.mark.parametrize(
    ("mark", "primaries", "requests"),
    [
        (None, 2, 1),  # A plugin made it.
        ({"format": 1, "backup": "B"}, 2, 1),  # The last release began it, and left out the accounts.
        ({"format": 1, "backup": "B", "stage": "indices"}, 1, 1),
        ({"format": 1, "backup": "B", "stage": "indices"}, 2, 0),
    ],
)
async def test_indices_are_restored_again_unless_the_mark_vouches_for_them(mark, primaries, requests):
    server = Server(mark, primaries)
    assert await attempt(server) == ""
    server.assert_whole()
    assert len(server.requests) == requests


async def test_nothing_changes_once_it_is_done_since_clients_may_have_written():
    server = Server({"format": 1, "backup": "B", "done": True}, 1)
    assert await attempt(server) == ""
    assert server.changes == ["unregister"]


async def test_a_pilot_whose_node_is_no_longer_master_changes_nothing_in_the_cluster():
    server = Server({"format": 1, "backup": "B", "stage": "indices"}, 1)
    assert "Another master" in await attempt(server, elected=False)
    assert server.changes == ["unregister", "register"]


@pytest.mark.parametrize(
    ("query", "hits", "failed", "failure"),
    [
        ("", 0, 1, "The check of the index a failed on 1 of 2 shards: torn."),
        ("a/_search?q=n:1", 0, 0, "The check's query has no hit."),
        ("b/_search", 1, 0, "The check's query failed: no such index [b]."),
    ],
)
async def test_a_check_that_fails_keeps_the_restore_from_ending(query, hits, failed, failure):
    server = Server()
    server.hits, server.failed = hits, failed
    assert await attempt(server, check=RestoreCheck(query=query)) == failure
    assert "done" not in server.settings[MARK]
    server.hits, server.failed = 1, 0
    assert await attempt(server, check=RestoreCheck(query="a/_search?q=n:1")) == ""
    server.assert_whole()
    assert [request["ignore_index_settings"] for request in server.requests] == [
        ["index.routing.allocation.*"]
    ]


def test_feature_states_come_with_the_indices_and_are_not_restored_twice():
    features = [{"feature_name": "security", "indices": [".security-7"]}]
    contents = restore.Contents({"indices": ["a", ".security-7"], "feature_states": features})
    assert contents.indices_request(one_node=False)["feature_states"] == ["security"]
    assert contents.state_request()["feature_states"] == ["none"]
    red = {"active_primary_shards": 0, "number_of_shards": 1}
    assert contents.missing_indices({"indices": {".security-7": red}}) == [".security-7", "a"]


@pytest.mark.parametrize(
    ("test", "features", "indices"),
    [(False, ["security", "watcher"], ["*"]), (True, ["security"], ["*", "-.opendistro-alerting-config"])],
)
def test_only_a_restore_test_leaves_out_watches_and_monitors(test, features, indices):
    states = [{"feature_name": name, "indices": [f".{name}"]} for name in ("security", "watcher")]
    snapshot = {"indices": [".security", ".watcher", ".opendistro-alerting-config"], "feature_states": states}
    contents = restore.Contents(snapshot, test)
    request = contents.indices_request(one_node=True)
    assert (request["feature_states"], request["indices"]) == (features, indices)
    assert bool(contents.missing_indices({"indices": {}})) != test


@pytest.mark.parametrize("trace", ["A[x]; nested: B[y]; ", "A: x\n\tat here\nCaused by: B[y]\n\tat there"])
def test_the_root_cause_of_a_trace_is_found(trace):
    assert root_cause(trace) == "B[y]"
