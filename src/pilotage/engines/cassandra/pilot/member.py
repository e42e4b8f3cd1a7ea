"""A member's pilot, which runs a node only on a volume that it can account for."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

from pilotage.api.pilot import PilotStatus
from pilotage.engines.cassandra import names
from pilotage.engines.cassandra.pilot.jolokia import JmxError
from pilotage.engines.cassandra.pilot.node import Node
from pilotage.engines.cassandra.pilot.volume import Disk
from pilotage.errors import Refusal
from pilotage.pilot import metrics
from pilotage.pilot.run import PilotContext
from pilotage.telemetry.figures import Readings, Source


class Member:
    def __init__(self, context: PilotContext) -> None:
        self._context = context
        self._node: Node | None = None

    def metrics(self) -> list[Source]:
        async def of(read: Callable[[Node], Readings]) -> Readings:
            if self._node:
                async for each in read(self._node):
                    yield each

        return [
            partial(of, Node.of_ring),
            partial(metrics.of_server, partial(of, Node.of_server), JmxError),
            partial(metrics.of_certificate, "127.0.0.1", names.PORT),
        ]

    async def run(self) -> None:
        context = self._context
        try:
            disk = Disk(Path(names.DATA), context.environment.cluster_id)
        except (Refusal, OSError) as error:
            message = f"{error} To delete the volume, run `pilotage replace {context.environment.pod}`."
            while not context.leaving_since:
                generation = context.pilot.metadata.generation
                context.resource.report(
                    PilotStatus(
                        observed_generation=generation, state="VolumeUnusable", message=message, failing=True
                    )
                )
                await context.wakeup.wait()
        else:
            self._node = Node(context, disk)
            await self._node.run()
