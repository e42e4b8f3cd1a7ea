"""What the simulations of engines with node pools share."""

import asyncio

from tests.sim.kubernetes.world import NAME, World

NOWHERE = {"spec": {"nodeSelector": {"no": "such node"}}}


class PooledWorld(World):
    """A world whose cluster has spec.nodePools."""

    version = ""  # Of a cluster that names none.

    def __init__(self, seed=0):
        super().__init__(seed)
        self.founding = 0  # The operator's writes until there was data.
        self.accounts = None  # As a pilot last set them, with their passwords.

    @property
    def members(self):
        """The names of the members that the spec asks for."""
        base, pools = f"{NAME}-{self.engine.definition.infix}", self.resource["spec"]["nodePools"]
        return [f"{base}-{pool['name']}-{n}" for pool in pools for n in range(pool["replicas"])]

    def declare(self, *pools, **more):
        """Create the cluster with these pools, without waiting for it."""
        spec = {"version": self.version, "storage": {"size": "1Gi"}, "nodePools": list(pools)}
        self.put(self.kind, NAME, spec=spec | more)

    def change(self, name, **fields):
        """Edit fields of one pool."""
        pools = self.resource["spec"]["nodePools"]
        self.edit(nodePools=[pool | fields if pool["name"] == name else pool for pool in pools])

    def excuse_a_stop(self):
        """Count a stopped cluster as disturbed, so that its outage breaks no invariant."""
        if self.resource and self.resource["spec"].get("stopped"):
            self.disturbed = self.now


class Process:
    """A simulated server, in place of the `Child` that its pilot runs."""

    def end(self, status):
        raise NotImplementedError

    def signal(self, number):
        self.end(128 + number)

    async def wait(self):
        await asyncio.sleep(0.3)

    async def kill(self):
        self.end(-9)
