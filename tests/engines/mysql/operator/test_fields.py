"""No field of the spec is accepted and then ignored."""

import pytest
from cryptography import x509
from msgspec import inspect

from pilotage.api import mysql
from pilotage.engines.mysql import record
from pilotage.engines.mysql.operator.engine import MySQL
from pilotage.kube import kinds, secrets
from pilotage.operator import deletion
from pilotage.operator.reconcile import Pass
from tests.engines.mysql.operator.scene import (
    PLATFORM,
    SPEC,
)
from tests.kube.fakes import Memory
from tests.operator.parts import NAMING, writer

USER = {
    "name": "app",
    "grants": [{"database": "a", "privileges": ["SELECT"]}],
    "passwordSecret": {"name": "s"},
}
BASE = SPEC | {"users": [USER], "databases": [{"name": "a"}]}
CHANGES = {
    "version": "8.4.0",
    "image": "mine:1",
    "config": {"max_connections": 9},
    "resources.limits": {"cpu": 1},
    "resources.requests": {"cpu": 1},
    "podTemplate.metadata.labels": {"a": "b"},
    "podTemplate.metadata.annotations": {"a": "b"},
    "podTemplate.spec": {"schedulerName": "mine"},
    "serviceAccount.annotations": {"a": "b"},
    "tls.serverSecret": "absent",
    "tls.extraNames": ["db.example"],
    "tls.required": True,
    "paused": True,
    "stopped": True,
    "deletionPolicy": "Delete",
    "storage.size": "2Gi",
    "storage.className": "fast",
    "replicas": 1,
    "port": 3307,
    "databases.name": "b",
    "users.name": "other",
    "users.secretName": "mine",
    "users.passwordSecret.name": "absent",
    "users.passwordSecret.key": "absent",
    "users.grants.database": "b",
    "users.grants.privileges": ["INSERT"],
    "services.primary.type": "NodePort",
    "services.primary.annotations": {"a": "b"},
    "services.replicas.type": "NodePort",
    "services.replicas.annotations": {"a": "b"},
    "failover.timeout": "9s",
}


class Api(Memory):
    async def apply(self, kind, body, subresource=""):
        if subresource:
            body = self.objects[kind, body["metadata"]["name"]] | {subresource: body[subresource]}
        return await super().apply(kind, body)

    async def create(self, kind, body):
        return body if kind == kinds.EVENT else await super().create(kind, body)


def leaves(info, path=()):
    match info:
        case (
            inspect.Metadata(type=inner)
            | inspect.VarTupleType(item_type=inner)
            | inspect.UnionType(types=(inner, *_))
        ):
            return leaves(inner, path)
        case inspect.StructType(fields=fields):
            return [leaf for field in fields for leaf in leaves(field.type, (*path, field.encode_name))]
    return [".".join(path)]


def changed(spec, path, value):
    if isinstance(spec, list):
        return [changed(spec[0], path, value)]
    head, _, rest = path.partition(".")
    return spec | {head: changed(spec.get(head, {}), rest, value) if rest else value}


async def created(spec):
    """All that the operator makes of a spec before any pod runs, without what is random."""
    kube, settled = Api(), {}
    store = writer(kube).store
    kube.keep(kinds.SECRET, {"metadata": {"name": "s"}, "data": secrets.data({"password": "given"})})
    metadata = {"name": "x", "namespace": "ns", "uid": "uid", "generation": 1}
    store.put(
        mysql.KIND, kube.keep(mysql.KIND, {"metadata": metadata, "spec": spec, "status": {"clusterID": "id"}})
    )
    for _ in range(9):
        await Pass(kube, store, PLATFORM, MySQL(), NAMING.key, settled).run()
    made = {}
    for (kind, name), body in kube.objects.items():
        if kind == mysql.KIND:
            reason = body["status"]["conditions"][-1]["reason"]
            assert reason != "InvalidSpec"
            made["outcome"] = reason, deletion.FINALIZER in body["metadata"].get("finalizers", ())
        elif kind == kinds.SECRET:
            made[kind, name] = alternative_names(secrets.values(body).get("tls.crt"))
        else:
            fields = {key: value for key, value in body.items() if key != "metadata"}
            fields.get("data", {}).pop("ca.crt", None)
            annotations = body["metadata"].get("annotations", {})
            made[kind, name] = fields, annotations.get("a")
    return made


def alternative_names(pem):
    return pem and x509.load_pem_x509_certificate(pem).extensions.get_extension_for_class(
        x509.SubjectAlternativeName
    )


def test_every_field_is_tried():
    assert sorted(CHANGES) == sorted(leaves(inspect.type_info(mysql.MySQLSpec)))


async def test_the_same_spec_makes_the_same():
    assert await created(BASE) == await created(BASE)


@pytest.mark.parametrize("path", CHANGES)
async def test_a_field_has_an_effect(path):
    assert await created(changed(BASE, path, CHANGES[path])) != await created(BASE)


async def passes(count, kube, store, settled):
    for _ in range(count):
        await Pass(kube, store, PLATFORM, MySQL(), NAMING.key, settled).run()


async def settled_cluster():
    kube, settled = Api(), {}
    store = writer(kube).store
    metadata = {"name": "x", "namespace": "ns", "uid": "uid", "generation": 1}
    store.put(
        mysql.KIND, kube.keep(mysql.KIND, {"metadata": metadata, "spec": SPEC, "status": {"clusterID": "id"}})
    )
    await passes(11, kube, store, settled)
    return kube, store, settled


async def test_a_pass_that_finds_nothing_new_writes_nothing():
    kube, store, settled = await settled_cluster()
    kube.writes.clear()
    await passes(1, kube, store, settled)
    assert kube.writes == []


async def test_a_record_of_a_later_format_shows_in_status():
    kube, store, settled = await settled_cluster()
    lease = kube.objects[kinds.LEASE, "x-mysql"]
    lease["metadata"]["annotations"][record.ANNOTATION] = '{"format":2}'
    store.put(kinds.LEASE, kube.keep(kinds.LEASE, lease))
    await passes(1, kube, store, settled)
    assert "newer Pilotage" in str(kube.objects[mysql.KIND, "x"]["status"])
