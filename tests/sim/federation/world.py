"""The simulated world of the hub: its own API server, and one for each site."""

import base64
import json
from collections import Counter
from datetime import UTC, datetime
from unittest.mock import patch

from pilotage.api import federation, operation, times
from pilotage.api.schema import API_VERSION
from pilotage.cli import engines
from pilotage.federation import credentials, hub, kubeconfig, link
from pilotage.federation.adapters import condition
from pilotage.kube import kinds, secrets
from pilotage.kube.client import ApiError
from tests.federation.scene import MySQLSite
from tests.kube.store import NAMESPACE, Store
from tests.sim.kubernetes.client import OPERATOR, Client
from tests.sim.kubernetes.world import World
from tests.sim.mysql.world import MySQLWorld

LABELS = {"a": {"zone": "a"}, "b": {"zone": "b"}, "c": {"zone": "c", "region": "a"}}


def jwt(**claims):
    payload = base64.urlsafe_b64encode(json.dumps(claims).encode()).decode().rstrip("=")
    return f"header.{payload}.signature"


class Gate:
    """What stands before one site's storage: the network, authentication, RBAC, and the issuer of tokens."""

    def __init__(self):
        self.cut = False
        self.admitted = {NAMESPACE}  # Nothing is allowed across namespaces.
        self.revoked = False
        self.renews = True
        self.longest = 10**9  # The most seconds that it gives a token.
        self.issued = []
        self.watches = Counter()  # Those that are open, by namespace and kind.


class _Remote(Client):
    """A site's client, with the further methods that a link calls."""

    def __init__(self, world, name, connection):
        super().__init__(world, OPERATOR, world.apis[name])
        self._gate, self._connection = world.gates[name], connection

    async def _await_latency(self):
        await super()._await_latency()
        if self._gate.cut:
            raise ApiError(0, "the API does not answer")
        expiry = credentials._claims((await self._connection.authorize()).removeprefix("Bearer ")).exp
        if self._gate.revoked or (expiry and expiry <= self._world.now):
            raise ApiError(401, "Unauthorized")

    async def _enter(self, namespace):
        await self._await_latency()
        if namespace not in self._gate.admitted:
            raise ApiError(403, "forbidden")

    async def request(self, method, url, **_):
        if url == f"/apis/{API_VERSION}":
            return await self._await_latency()
        await self._enter(url.partition("/namespaces/")[2].partition("/")[0])

    async def request_json(self, method, url, body):
        """Answer a TokenRequest."""
        await self._await_latency()
        if not self._gate.renews:
            raise ApiError(403, "cannot create resource serviceaccounts/token")
        *_, namespace, _, account, _ = url.split("/")
        expiry = int(self._world.now) + min(body["spec"]["expirationSeconds"], self._gate.longest)
        self._gate.issued.append(token := jwt(sub=f"system:serviceaccount:{namespace}:{account}", exp=expiry))
        timestamp = times.text(datetime.fromtimestamp(expiry, UTC))
        return {"status": {"token": token, "expirationTimestamp": timestamp}}

    async def list(self, kind, namespace="", **selectors):
        await self._enter(namespace)
        return await super().list(kind, namespace, **selectors)

    async def watch(self, kind, namespace, version, **selectors):
        await self._enter(namespace)
        self._gate.watches[namespace, kind] += 1
        try:
            async for event in super().watch(kind, namespace, version, **selectors):
                yield event
        finally:
            self._gate.watches[namespace, kind] -= 1

    async def close(self):
        pass


class HubWorld(World):
    """A world whose `resource` is the FederatedResource. The Kubernetes cluster `spare` has a Secret, and no
    Site.
    """

    engine = MySQLWorld.engine

    def __init__(self, seed=0):
        super().__init__(seed)
        self.kind, self._hub = federation.RESOURCE, None
        self.apis = {name: Store(timestamp=self.timestamp) for name in (*LABELS, "spare")}
        self.gates = {name: Gate() for name in self.apis}
        self.databases = {name: MySQLSite(name, api) for name, api in self.apis.items()}
        for name in self.apis:
            content = kubeconfig.write(f"https://{name}", b"", "token")
            self.put(kinds.SECRET, name, data=secrets.data({federation.KUBECONFIG: content}))

    def patches(self):
        def connect(config, _):
            return _Remote(self, config.server.removeprefix("https://"), config)

        return [patch.object(link, "Kube", connect)]

    def join(self, name):
        """Create the Site for one of the Kubernetes clusters."""
        spec = {"kubeconfigSecret": name, "namespaces": [NAMESPACE]}
        self.api.create(federation.SITE, {"metadata": {"name": name, "labels": LABELS[name]}, "spec": spec})

    async def grant(self, name, seconds):
        """Put a token that the hub renews in a site's Secret, as `site join` does."""
        admin = _Remote(
            self, name, kubeconfig.read(kubeconfig.write(f"https://{name}", b"", "admin").encode())
        )
        grant = credentials.Grant(namespace="home", account=name, seconds=seconds, namespaces=(NAMESPACE,))
        token, grant = await credentials.request_token(admin, grant)
        content = kubeconfig.write(f"https://{name}", b"", token)
        self.api.patch(kinds.SECRET, name, credentials.secret_fields(content, grant))

    def ready(self, name):
        """Return a Site's Ready condition."""
        return condition(self.api.get(federation.SITE, name), "Ready")

    def stop_hub(self):
        if self._hub:
            self._hub.cancel()

    def start_hub(self):
        self.operator.stop()
        self.stop_hub()
        self._hub = self.spawn(hub.Hub(Client(self, OPERATOR), NAMESPACE, engines.adapters()).run())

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
