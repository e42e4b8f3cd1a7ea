"""Slowing the primary's commits while no replica can apply them as fast as they come.

A replica must apply its whole relay log before it can take over, so its backlog is what a failover waits for.
"""

import contextlib
import logging
import time

from pilotage.engines.mysql.pilot.observation import EACH_SECOND, Observation
from pilotage.engines.mysql.pilot.server import sql
from pilotage.engines.mysql.pilot.server.mysqld import Mysqld
from pilotage.engines.mysql.protocol import backlog
from pilotage.engines.mysql.settings import variable

log = logging.getLogger(__name__)

DELAY = "binlog_group_commit_sync_delay"


class FlowControl:
    """The pilot's background task that sets the primary's commit delay from the replicas' backlog."""

    def __init__(self, observation: Observation) -> None:
        self._observation = observation
        self._in_force: tuple[Mysqld | None, float] = None, 0.0

    @property
    def delay(self) -> float:
        """Seconds that each group of commits waits."""
        server, seconds = self._in_force
        return seconds if server is self._observation.mysqld else 0.0

    async def run(self) -> None:
        meter = backlog.BacklogMeter()
        while True:
            await self._observation.next(EACH_SECOND)
            facts = self._observation.facts
            server = self._observation.mysqld
            if not facts or not server:
                continue
            if any(variable(name) == DELAY for name in facts.orders.settings):  # The user's value stands.
                self._in_force = None, 0.0
                continue
            wanted = meter.delay(facts, time.monotonic())
            if wanted != self.delay:
                with contextlib.suppress(sql.Error), server.session() as session:
                    await session.run(f"SET GLOBAL {DELAY}={round(wanted * 1e6)}")
                    if not wanted or not self.delay:
                        log.info(
                            "Slowing commits for the replicas" if wanted else "The replicas have caught up"
                        )
                    self._in_force = server, wanted
