"""Bringing the time zone tables up to date whenever this member becomes the writable primary."""

import logging

from pilotage.engines.mysql.pilot.observation import Observation
from pilotage.engines.mysql.pilot.server import sql
from pilotage.engines.mysql.pilot.zones import time_zones

log = logging.getLogger(__name__)

TICK = 0.5
RETRY = 5.0


class TimeZones:
    """The pilot's background task that loads the time zones. `problem` says why it last failed."""

    def __init__(self, observation: Observation) -> None:
        self._observation = observation
        self.problem = ""

    async def run(self) -> None:
        current = False
        while True:
            server = self._observation.mysqld
            problem = ""
            if not server or not self._observation.writable:
                current = False
            elif not current:
                try:
                    with server.session() as session:
                        await time_zones.update(session)
                    current = True
                except sql.Error as error:
                    problem = f"The time zones cannot be loaded: {sql.message(error)}"
                except Exception as error:  # An error here must not end the pilot, and mysqld with it.
                    log.exception("Loading the time zones failed")
                    problem = f"The time zones cannot be loaded ({type(error).__name__}); see the pod's log."
            self.problem = problem if self._observation.writable else ""
            await self._observation.next(RETRY if self.problem else TICK)
