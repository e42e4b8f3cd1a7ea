"""For showing that no field of a spec is accepted and then ignored."""

from cryptography import x509
from msgspec import inspect

from pilotage.api import meta
from pilotage.backup.operator.clerk import paperwork
from pilotage.kube import kinds, secrets
from pilotage.operator import deletion
from pilotage.operator.reconcile import Pass
from pilotage.operator.store import Store
from pilotage.operator.view import Key
from pilotage.operator.workload import Platform
from tests.kube.fakes import Memory


class Api(Memory):
    async def apply(self, kind, body, subresource=""):
        if subresource:
            body = self.objects[kind, body["metadata"]["name"]] | {subresource: body[subresource]}
        return await super().apply(kind, body)

    async def create(self, kind, body):
        return body if kind == kinds.EVENT else await super().create(kind, body)


class Operated:
    """A cluster named x under the real loop, where no pod ever runs."""

    def __init__(self, engine, spec):
        self.engine, self.kind, self.kube, self._settled = engine, engine.definition.kind, Api(), {}
        self.store = Store(self.kube, {engine.name: self.kind}, (), lambda _: None)
        self.kube.keep(kinds.SECRET, {"metadata": {"name": "s"}, "data": secrets.data({"password": "given"})})
        metadata = {"name": "x", "namespace": "ns", "uid": "uid", "generation": 1}
        self.put(self.kind, {"metadata": metadata, "spec": spec, "status": {"clusterID": "id"}})

    def put(self, kind, body):
        self.store.put(kind, self.kube.keep(kind, body))

    @property
    def body(self):
        return self.kube.objects[self.kind, "x"]

    async def settle(self):
        key = Key(self.engine.name, "ns", "x")
        for _ in range(50):
            if await Pass(
                self.kube, self.store, Platform("pilot:1"), self.engine, key, self._settled, paperwork
            ).run():
                return self
        raise AssertionError("the passes never end")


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
        return [changed(spec[0], path, value), *spec[1:]]
    if path.startswith("fromBackup.cluster."):
        spec = spec | {"fromBackup": {"cluster": {"namespace": "a", "name": "a"}}}
    head, _, rest = path.partition(".")
    return spec | {head: changed(spec.get(head, {}), rest, value) if rest else value}


async def created(engine, spec):
    """All that the operator makes of a spec before any pod runs, without what is random."""
    cluster, made = await Operated(engine, spec).settle(), {}
    for (kind, name), body in cluster.kube.objects.items():
        if kind == cluster.kind:
            condition = body["status"]["conditions"][-1]
            assert condition["reason"] != "InvalidSpec", condition["message"]
            made["outcome"] = (
                condition["reason"],
                deletion.FINALIZER in body["metadata"].get("finalizers", ()),
            )
        elif kind == kinds.SECRET:
            made[kind, name] = _alternative_names(secrets.values(body).get("tls.crt"))
            made[kind, name, "restore"] = body["metadata"].get("annotations", {}).get(meta.RESTORE)
        else:
            fields = {key: value for key, value in body.items() if key != "metadata"}
            fields.get("data", {}).pop("ca.crt", None)
            made[kind, name] = fields, body["metadata"].get("annotations", {}).get("a")
    return made


def _alternative_names(pem):
    return pem and x509.load_pem_x509_certificate(pem).extensions.get_extension_for_class(
        x509.SubjectAlternativeName
    )


COMMON = {
    "image": "mine:1",
    "resources.limits": {"cpu": 1},
    "resources.requests": {"cpu": 1},
    "podTemplate.metadata.labels": {"a": "b"},
    "podTemplate.metadata.annotations": {"a": "b"},
    "podTemplate.spec": {"schedulerName": "mine"},
    "serviceAccount.annotations": {"a": "b"},
    "tls.serverSecret": "absent",
    "tls.extraNames": ["db.example"],
    "paused": True,
    "stopped": True,
    "deletionPolicy": "Delete",
    "storage.size": "2Gi",
    "storage.className": "fast",
    "trustSecret": "absent",
    "fromBackup.name": "other",
    "fromBackup.store": "other",
    "fromBackup.backup": "other",
    "fromBackup.cluster.namespace": "other",
    "fromBackup.cluster.name": "other",
    "fromBackup.cluster.id": "other",
    "users.name": "other",
    "users.secretName": "mine",
    "users.passwordSecret.name": "absent",
    "users.passwordSecret.key": "absent",
}
