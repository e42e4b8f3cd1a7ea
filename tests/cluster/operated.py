"""A cluster under the real reconciler, for tests of the objects that it is made of."""

from pilotage.backup.controller.reconciler import BackupReconciler
from pilotage.cluster.controller import ClusterReconciler
from pilotage.cluster.observe.caches import Caches
from pilotage.cluster.resources.workload import Platform
from pilotage.cluster.view import Key
from pilotage.controller.runner import Runner
from pilotage.kube import kinds, secrets
from tests.kube.fakes import FakeKube


class Operated:
    """A cluster named x, on an in-memory API where no pod ever runs."""

    def __init__(self, engine, spec, platform=None):
        self._platform = platform or Platform("pilot:1")
        self.engine, self.kind = engine, engine.definition.kind
        self.kube = FakeKube()
        self.store = self.kube.store
        self._runner = Runner("clusters", self._new_reconciler, lambda _: {})
        self.caches = Caches(self.kube, {engine.name: self.kind}, (), lambda _: None)
        self.store.put(kinds.SECRET, {"metadata": {"name": "s"}, "data": secrets.data({"password": "given"})})
        metadata = {"name": "x", "namespace": "ns", "uid": "uid", "generation": 1}
        self.put(self.kind, {"metadata": metadata, "spec": spec, "status": {"clusterID": "id"}})

    def put(self, kind, body):
        """Store an object in the API and in the caches, as a write and its watch event would."""
        self.caches.put(kind, self.store.put(kind, body))

    @property
    def body(self):
        return self.store.get(self.kind, "x")

    async def settle(self):
        """Reconcile until no action is left, and return self."""
        for _ in range(50):
            if await self._runner.reconcile(Key(self.engine.name, "ns", "x")):
                return self
        raise AssertionError("the reconciliations never end")

    def _new_reconciler(self, key):
        backups = BackupReconciler(self.kube, self.caches, self.engine, key)
        return ClusterReconciler(self.kube, self.caches, self._platform, self.engine, key, backups)
