"""No field of the spec is accepted and then ignored."""

import pytest
from msgspec import inspect

from pilotage.api import pilot, search
from pilotage.engines.search.operator.engine import Elasticsearch, OpenSearch
from pilotage.kube import kinds, secrets
from pilotage.operator import record
from tests.operator.fields import COMMON, Operated, changed, created, leaves

SIZE = {"size": "1Gi"}
BASE = {
    "version": "3.5",
    "storage": SIZE,
    "nodePools": [
        {"name": "a", "replicas": 1, "roles": ["data"], "storage": SIZE},
        {"name": "b", "replicas": 1, "roles": ["master"]},
    ],
    "remoteClusters": [{"name": "a", "seeds": ["192.0.2.1:9300"]}],
    "plugins": [{"name": "a"}],
    "users": [
        {
            "name": "app",
            "grants": [{"indices": ["a*"], "privileges": ["read"]}],
            "passwordSecret": {"name": "s"},
        }
    ],
}
CHANGES = COMMON | {
    **{
        f"nodePools.{path}": value
        for path, value in COMMON.items()
        if path.startswith(("resources", "podTemplate", "storage"))
    },
    "version": "3.4.0",
    "config": {"search.max_buckets": 9},
    "nodePools.name": "c",
    "nodePools.replicas": 2,
    "nodePools.roles": ["data", "ingest"],
    "nodePools.config": {"search.max_buckets": 9},
    "remoteClusters.name": "b",
    "remoteClusters.seeds": ["[2001:db8::1]:9300"],
    "plugins.name": "b",
    "plugins.url": "file:///a.zip",
    "users.grants.indices": ["b"],
    "users.grants.privileges": ["write"],
    "users.roles": ["readall"],
    "services.client.type": "NodePort",
    "services.client.annotations": {"a": "b"},
}
ALWAYS_SO = ["tls.required"]  # These servers have no plain port.


def test_every_field_is_tried():
    assert sorted([*CHANGES, *ALWAYS_SO]) == sorted(leaves(inspect.type_info(search.SearchSpec)))


async def test_the_same_spec_makes_the_same():
    assert await created(OpenSearch(), BASE) == await created(OpenSearch(), BASE)


@pytest.mark.parametrize("path", CHANGES)
async def test_a_field_has_an_effect(path):
    assert await created(OpenSearch(), changed(BASE, path, CHANGES[path])) != await created(
        OpenSearch(), BASE
    )


async def test_nested_and_dotted_settings_make_the_same_cluster():
    def spec(cluster, pool):
        return changed(BASE | {"config": cluster}, "nodePools.config", pool)

    nested = spec({"search": {"max_buckets": 1}, "action": {"x": True}}, {"search.max_buckets": 2})
    dotted = spec({"search.max_buckets": 1, "action.x": True}, {"search": {"max_buckets": 2}})
    made = await created(OpenSearch(), nested)
    assert made == await created(OpenSearch(), dotted)
    settings = made[pilot.KIND, "x-os-a-0"][0]["spec"]["orders"]["setup"]["settings"]
    assert settings == {"search.max_buckets": "2", "action.x": "true"}


@pytest.mark.parametrize(
    ("engine", "version", "base"), [(Elasticsearch, "8.19", "x-es"), (OpenSearch, "3.5", "x-os")]
)
async def test_the_objects_have_the_promised_names(engine, version, base):
    objects = (await Operated(engine(), BASE | {"version": version}).settle()).kube.objects
    promised = {
        (kinds.STATEFUL_SET, f"{base}-a"),
        (kinds.SERVICE, base),
        (kinds.SERVICE, f"{base}-discovery"),
    }
    assert promised <= objects.keys()
    values = secrets.values(objects[kinds.SECRET, f"{base}-admin"])
    assert values["type"].decode() == engine().name
    assert values["uri"].startswith(b"https://admin:")


async def test_a_record_of_a_later_format_is_refused_by_name():
    cluster = await Operated(OpenSearch(), BASE).settle()
    cluster.put(
        kinds.CONFIG_MAP,
        cluster.kube.objects[kinds.CONFIG_MAP, "x-os-record"] | {"data": {record.KEY: '{"format":2}'}},
    )
    await cluster.settle()
    assert "x-os-record has format 2, which needs a newer Pilotage" in str(cluster.body["status"])
