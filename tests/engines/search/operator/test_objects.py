import pytest

from pilotage.api import pilot
from pilotage.cluster.plan import records
from pilotage.engines.search.operator.engine import Elasticsearch, OpenSearch
from pilotage.kube import kinds, secrets
from tests.cluster.operated import Operated
from tests.sweep.fields import changed

SIZE = {"size": "1Gi"}
BASE = {
    "version": "3.5",
    "storage": SIZE,
    "nodePools": [
        {"name": "a", "replicas": 1, "roles": ["data"], "storage": SIZE},
        {"name": "b", "replicas": 1, "roles": ["master"]},
    ],
}


async def test_nested_and_dotted_settings_make_the_same_cluster():
    async def setup(cluster, pool):
        spec = changed(BASE, {"config": cluster, "nodePools.config": pool})
        store = (await Operated(OpenSearch(), spec).settle()).store
        return store.get(pilot.KIND, "x-os-a-0")["spec"]["orders"]["setup"]

    nested = await setup({"search": {"max_buckets": 1}, "action": {"x": True}}, {"search.max_buckets": 2})
    assert nested == await setup({"search.max_buckets": 1, "action.x": True}, {"search": {"max_buckets": 2}})
    assert nested["settings"] == {"search.max_buckets": "2", "action.x": "true"}


@pytest.mark.parametrize(
    ("engine", "version", "base"), [(Elasticsearch, "8.19", "x-es"), (OpenSearch, "3.5", "x-os")]
)
async def test_the_objects_have_the_promised_names(engine, version, base):
    store = (await Operated(engine(), BASE | {"version": version}).settle()).store
    promised = {
        (kinds.STATEFUL_SET, f"{base}-a"),
        (kinds.SERVICE, base),
        (kinds.SERVICE, f"{base}-discovery"),
    }
    assert all(store.get(kind, name) for kind, name in promised)
    values = secrets.values(store.get(kinds.SECRET, f"{base}-admin"))
    assert values["type"].decode() == engine().name
    assert values["uri"].startswith(b"https://admin:")


async def test_a_record_of_a_later_format_is_refused_by_name():
    cluster = await Operated(OpenSearch(), BASE).settle()
    cluster.put(
        kinds.CONFIG_MAP,
        cluster.store.get(kinds.CONFIG_MAP, "x-os-record") | {"data": {records.KEY: '{"format":2}'}},
    )
    await cluster.settle()
    assert "x-os-record has format 2, which needs a newer Pilotage" in str(cluster.body["status"])
