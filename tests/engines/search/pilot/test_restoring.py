import contextlib
from types import SimpleNamespace
from unittest.mock import AsyncMock

import pytest

from pilotage.backup.repository.pieces import Progress
from pilotage.engines.search.pilot import restore
from pilotage.engines.search.pilot.http import root_cause

BEGUN, DONE = '{"format":1,"backup":"B"}', '{"format":1,"backup":"B","done":true}'


class Server:
    """Its snapshot has the index `a`, of two shards. `primaries` says how many of them have started."""

    def __init__(self, mark, primaries):
        self.mark, self.primaries, self.changes = mark, primaries, []

    async def call(self, method, path, body=None, **_):
        match method, path.partition("?")[0]:
            case "GET", "/_cluster/settings":
                return {"persistent": {restore.MARK: self.mark}}
            case "PUT", "/_cluster/settings":
                self.mark = body["persistent"][restore.MARK]
            case "GET", "/_cluster/health":
                found = {"a": {"active_primary_shards": self.primaries, "number_of_shards": 2}}
                return {"indices": {} if self.primaries is None else found}
            case "GET", "/_snapshot/pilotage/b":
                return {"snapshots": [{"indices": ["a", restore.SECURITY_INDEX]}]}
            case "DELETE" | "POST", _:
                self.changes.append(method)
                self.primaries = 2 if method == "POST" else None
        return {}


async def restored(server, elected=True):
    @contextlib.asynccontextmanager
    async def source(_):
        yield SimpleNamespace(manifest=SimpleNamespace(id="B", size=1), repository=None, progress=Progress())

    restorer = restore.Restorer(server, AsyncMock(), SimpleNamespace(restoring=source), lambda: elected)
    await restorer.attempt(None)
    return restorer.restored == "B"


@pytest.mark.parametrize(
    ("mark", "primaries", "changes"),
    [
        (None, None, ["POST"]),
        (None, 2, ["DELETE", "POST"]),  # A plugin made it.
        (BEGUN, 1, ["DELETE", "POST"]),
        (BEGUN, 2, []),
        (DONE, 1, []),  # Clients may have written since.
    ],
)
async def test_a_pilot_carries_on_from_the_mark(mark, primaries, changes):
    server = Server(mark, primaries)
    assert await restored(server)
    assert (server.changes, server.mark) == (changes, DONE)


async def test_a_pilot_whose_node_is_no_longer_master_changes_nothing():
    server = Server(BEGUN, 1)
    assert not await restored(server, elected=False)
    assert (server.changes, server.mark) == ([], BEGUN)


def test_accounts_and_feature_states_are_left_out():
    features = [{"feature_name": "security", "indices": [".security-7"]}]
    assert restore.Contents({"indices": ["a", ".security-7"], "feature_states": features}).indices == {"a"}
    assert restore.Contents({"indices": [restore.SECURITY_INDEX]}).request["indices"] == [
        "*",
        "-.opendistro_security",
    ]


@pytest.mark.parametrize("trace", ["A[x]; nested: B[y]; ", "A: x\n\tat here\nCaused by: B[y]\n\tat there"])
def test_the_root_cause_of_a_trace_is_found(trace):
    assert root_cause(trace) == "B[y]"
