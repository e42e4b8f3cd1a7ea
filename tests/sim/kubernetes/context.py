"""What a simulated container has in place of the pilot's `PilotContext`. Its `PilotResource` is the real one."""

import asyncio
import contextvars
from types import SimpleNamespace

import msgspec

from pilotage.api.pod import Environment
from pilotage.pilot import volume_use
from pilotage.pilot.resource import PilotResource
from pilotage.pilot.wakeup import Wakeup
from tests.sim.kubernetes.client import Client

current = contextvars.ContextVar("context")  # For stand-ins that a real pilot builds with no arguments.


class PilotContext:
    """The context of one simulated container, which also has its `world`, `image` and `volume`."""

    def __init__(self, world, pod, volume):
        container, metadata = pod["spec"]["containers"][0], pod["metadata"]
        variables = {variable["name"]: variable.get("value") for variable in container["env"]} | {
            "PILOTAGE_POD": metadata["name"],
            "PILOTAGE_POD_UID": metadata["uid"],
            "PILOTAGE_POD_IP": pod["status"]["podIP"],
            "PILOTAGE_NODE": pod["spec"]["nodeName"],
        }
        self.world, self.image, self.volume = world, container["image"], volume
        self.environment = msgspec.convert(variables, Environment, strict=False)
        self.kube, self.wakeup = Client(world, metadata["name"]), Wakeup()
        self.resource = PilotResource(self.kube, self.environment, self._on_orders)
        self.certificates = SimpleNamespace(loaded=None, accepting=None, dialling=None)
        self.children = None  # The engine's to give.
        self.leaving_since, self.ready = None, False
        self.starts = 0  # Of the server, in this container.

    @property
    def pilot(self):
        return self.resource.pilot

    def leave(self):
        if not self.leaving_since:
            self.leaving_since = self.world.now
            self.wakeup.notify()

    async def leave_service(self):
        self.ready = False
        await asyncio.sleep(1.0 if self.leaving_since else 2.5)

    def _on_orders(self):
        self.certificates.loaded = self.pilot.spec.tls
        self.wakeup.notify()

    @property
    def _may_begin(self):
        return self.pilot and (
            self.volume.data
            or not volume_use.awaits_admission(self.pilot.spec.volume, self.environment.pod_uid)
        )

    async def run(self):
        current.set(self)
        async with asyncio.TaskGroup() as group:
            resource = group.create_task(self.resource.run())
            while not self._may_begin and not self.leaving_since:
                await self.wakeup.wait()
            if self._may_begin:
                await self.world.pilot(self)
            resource.cancel()
