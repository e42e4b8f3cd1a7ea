"""Finding tables that are not crash-safe. mysqld refuses new ones, but a clone or an earlier release may have some."""

import contextlib
import time

from pilotage.engines.mysql.pilot.observation import EACH_SECOND, Observation
from pilotage.engines.mysql.pilot.server import sql
from pilotage.engines.mysql.settings import UNSAFE_ENGINES
from pilotage.pilot.run import PilotContext

MAX_REPORTED = 10
SHORT_PERIOD = 5.0
LONG_PERIOD = 3600.0
_FIND = f"""
SELECT CONCAT(TABLE_SCHEMA, '.', TABLE_NAME, ' (', ENGINE, ')') FROM information_schema.TABLES
WHERE ENGINE IN ({", ".join(map(sql.text, UNSAFE_ENGINES))})
  AND NOT (TABLE_SCHEMA = 'mysql' AND TABLE_NAME IN ('general_log', 'slow_log'))
ORDER BY 1 LIMIT {MAX_REPORTED}"""


class UnsafeTables:
    """The pilot's background task that looks for such tables on the primary.

    They do not count against the member's health, since a roll or a drain must not wait for them.
    """

    def __init__(self, context: PilotContext, observation: Observation) -> None:
        self._context = context
        self._observation = observation
        self.found: tuple[str, ...] = ()
        """The first few, as the primary last saw them."""

    async def run(self) -> None:
        """Look as soon as this member leads, and then often only while there are some."""
        due = 0.0
        while True:
            await self._observation.next(EACH_SECOND)
            facts = self._observation.facts
            server = self._observation.mysqld
            if not facts or not facts.leading or not server:
                self.found = ()
                due = 0.0
            elif time.monotonic() >= due:
                due = time.monotonic() + SHORT_PERIOD
                with contextlib.suppress(sql.Error), server.session() as session:
                    self.found = tuple(name for (name,) in await session.run(_FIND))
                    due = time.monotonic() + (SHORT_PERIOD if self.found else LONG_PERIOD)
                    self._context.wakeup.notify()
