"""Bringing the time zone tables up to date whenever this member becomes the writable primary."""

import asyncio
import logging

from pilotage.engines.mysql.pilot import sql, time_zones
from pilotage.engines.mysql.pilot.standing import Standing

log = logging.getLogger(__name__)

TICK, RETRY = 0.5, 5.0


class TimeZones:
    def __init__(self, standing: Standing) -> None:
        self._standing = standing
        self.problem = ""

    async def run(self) -> None:
        current = False
        while True:
            server, problem = self._standing.mysqld, ""
            if not server or not self._standing.writable:
                current = False
            elif not current:
                try:
                    with server.session() as session:
                        await time_zones.update(session)
                    current = True
                except sql.Error as error:
                    problem = f"The time zones cannot be loaded: {sql.message(error)}"
                except Exception as error:  # Nothing here is worth the server's life.
                    log.exception("Loading the time zones failed")
                    problem = f"The time zones cannot be loaded ({type(error).__name__}); see the pod's log."
            self.problem = problem if self._standing.writable else ""
            await asyncio.sleep(RETRY if self.problem else TICK)
