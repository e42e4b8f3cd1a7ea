"""The entry point of a Cassandra member's pilot."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

from pilotage.api import stored
from pilotage.api.pilot import PilotStatus
from pilotage.engines.cassandra import names
from pilotage.engines.cassandra.pilot.jolokia import JmxError
from pilotage.engines.cassandra.pilot.loop import MemberLoop
from pilotage.engines.cassandra.pilot.volume import Disk
from pilotage.errors import Refusal
from pilotage.pilot import metrics
from pilotage.pilot.run import PilotContext
from pilotage.telemetry.figures import Readings, Source


class CassandraPilot:
    """Runs the member's loop.

    If the volume is unreadable or another cluster's, it only reports `VolumeUnusable`.
    """

    def __init__(self, context: PilotContext) -> None:
        self._context = context
        self._loop: MemberLoop | None = None

    def metrics(self) -> list[Source]:
        async def from_loop(read: Callable[[MemberLoop], Readings]) -> Readings:
            if self._loop:
                async for reading in read(self._loop):
                    yield reading

        return [
            partial(from_loop, MemberLoop.of_ring),
            partial(metrics.of_server, partial(from_loop, MemberLoop.of_server), JmxError),
            partial(metrics.of_certificate, "127.0.0.1", names.PORT),
        ]

    async def run(self) -> None:
        context = self._context
        try:
            disk = Disk(Path(names.DATA), context.environment.cluster_id)
        except (Refusal, OSError) as error:
            message = _why_unusable(error, context.environment.pod)
            while not context.leaving_since:
                generation = context.pilot.metadata.generation
                context.resource.report(
                    PilotStatus(
                        observed_generation=generation, state="VolumeUnusable", message=message, failing=True
                    )
                )
                await context.wakeup.wait()
        else:
            self._loop = MemberLoop(context, disk)
            await self._loop.run()


def _why_unusable(error: Refusal | OSError, pod: str) -> str:
    """Return the message for a volume that cannot be used. It offers to delete only data that is at fault."""
    if isinstance(error, OSError):
        return f"The volume cannot be used: {error}. Fix that, and then delete the pod."
    if isinstance(error, stored.TooNew):
        return f"{error} Install that, and then delete the pod."
    return f"{error} To delete the volume, run `pilotage replace {pod}`."
