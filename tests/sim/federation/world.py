"""The simulated world of the hub: its own API server, and one for each site."""

from unittest.mock import patch

from pilotage.api import federation, operation
from pilotage.cli import engines
from pilotage.federation import hub, kubeconfig, link
from pilotage.kube import kinds, secrets
from tests.federation.scene import MySQLSite
from tests.kube.store import NAMESPACE, Store
from tests.sim.kubernetes.client import OPERATOR, Client
from tests.sim.kubernetes.world import World
from tests.sim.mysql.world import MySQLWorld

LABELS = {"a": {"zone": "a"}, "b": {"zone": "b"}, "c": {"zone": "c", "region": "a"}}


class _Remote(Client):
    """A site's client, with the further methods that a link calls."""

    async def request(self, *_, **__):
        await self._await_latency()

    async def close(self):
        pass


class HubWorld(World):
    """A world whose `resource` is the FederatedResource. The Kubernetes cluster `spare` has a Secret, and no
    Site.
    """

    engine = MySQLWorld.engine

    def __init__(self, seed=0):
        super().__init__(seed)
        self.kind = federation.RESOURCE
        self.apis = {name: Store(timestamp=self.timestamp) for name in (*LABELS, "spare")}
        self.databases = {name: MySQLSite(name, api) for name, api in self.apis.items()}
        for name in self.apis:
            content = kubeconfig.write(f"https://{name}", b"", "token")
            self.put(kinds.SECRET, name, data=secrets.data({federation.KUBECONFIG: content}))

    def patches(self):
        def connect(config, _):
            return _Remote(self, OPERATOR, self.apis[config.server.removeprefix("https://")])

        return [patch.object(link, "Kube", connect)]

    def join(self, name):
        """Create the Site for one of the Kubernetes clusters."""
        spec = {"kubeconfigSecret": name, "namespaces": [NAMESPACE]}
        self.api.create(federation.SITE, {"metadata": {"name": name, "labels": LABELS[name]}, "spec": spec})

    def start_hub(self):
        self.operator.stop()
        self.spawn(hub.Hub(Client(self, OPERATOR), NAMESPACE, engines.adapters()).run())

    def tick(self):
        for name, api in self.apis.items():
            for body in api.all(kinds.DEPLOYMENT):
                counts = ("replicas", "readyReplicas", "availableReplicas", "updatedReplicas")
                status = dict.fromkeys(counts, body["spec"]["replicas"])
                status["observedGeneration"] = body["metadata"]["generation"]
                api.patch(kinds.DEPLOYMENT, body["metadata"]["name"], {"status": status}, "status")
            site = self.databases[name]
            site.request = next((op["spec"]["promote"] for op in api.all(operation.KIND)[::-1]), None)
            site.step(self.databases)
