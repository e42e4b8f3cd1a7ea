"""A member's pilot, which runs a node only on a volume that it can account for."""

from pathlib import Path

from pilotage.api.pilot import PilotStatus
from pilotage.engines.cassandra import names
from pilotage.engines.cassandra.pilot.node import Node
from pilotage.engines.cassandra.pilot.volume import Disk
from pilotage.errors import Refusal
from pilotage.pilot.run import Bridge


class Member:
    def __init__(self, bridge: Bridge) -> None:
        self._bridge = bridge

    async def run(self) -> None:
        bridge = self._bridge
        try:
            disk = Disk(Path(names.DATA), bridge.environment.cluster_id)
        except (Refusal, OSError) as error:
            message = f"{error} To delete the volume, run `pilotage replace {bridge.environment.pod}`."
            while not bridge.leaving_since:
                generation = bridge.pilot.metadata.generation
                bridge.desk.report(
                    PilotStatus(
                        observed_generation=generation, state="VolumeUnusable", message=message, failing=True
                    )
                )
                await bridge.bell.wait()
        else:
            await Node(bridge, disk).run()
