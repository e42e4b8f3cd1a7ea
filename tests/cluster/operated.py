"""A cluster under the real loop, for tests of the objects that it is made of."""

from pilotage.backup.controller.plan import plan_backups
from pilotage.cluster.controller import ClusterReconciler
from pilotage.cluster.observe.caches import Caches
from pilotage.cluster.resources.workload import Platform
from pilotage.cluster.view import Key
from pilotage.kube import kinds, secrets
from tests.kube.fakes import Memory


class Api(Memory):
    async def apply(self, kind, body, subresource=""):
        if subresource:
            body = self.objects[kind, body["metadata"]["name"]] | {subresource: body[subresource]}
        return await super().apply(kind, body)

    async def patch(self, kind, namespace, name, body, subresource=""):
        return await super().patch(kind, namespace, name, body)

    async def create(self, kind, body):
        return body if kind == kinds.EVENT else await super().create(kind, body)


class Operated:
    """A cluster named x under the real loop, where no pod ever runs."""

    def __init__(self, engine, spec):
        self.engine, self.kind, self.kube, self._settled = engine, engine.definition.kind, Api(), {}
        self.store = Caches(self.kube, {engine.name: self.kind}, (), lambda _: None)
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
            if await ClusterReconciler(
                self.kube, self.store, Platform("pilot:1"), self.engine, key, self._settled, plan_backups
            ).run():
                return self
        raise AssertionError("the passes never end")
