"""Watching the clients' sessions during a handover, and closing the idle ones, beside the pilot's loop.

`protocol/handover.py` decides when. An error here only makes the handover wait out its time limits.
"""

import asyncio
import contextlib
import logging
import time
from collections.abc import Callable

from pilotage.engines.mysql.pilot.clients import barrier, sessions
from pilotage.engines.mysql.pilot.clients.sessions import ClientSession
from pilotage.engines.mysql.pilot.observation import Observation
from pilotage.engines.mysql.pilot.server import sql
from pilotage.engines.mysql.pilot.server.mysqld import Mysqld
from pilotage.engines.mysql.protocol.facts import Clients
from pilotage.engines.mysql.protocol.routing import Watch
from pilotage.pilot.wakeup import Wakeup

log = logging.getLogger(__name__)

PAUSES = {Watch.SELDOM: 0.25, Watch.CLOSELY: 0.02, Watch.AND_CLOSE_IDLE: 0.002}
AFTER_ERROR = 0.05
LONGEST_BARRIER = 0.02  # Seconds of closing connections, after which writes go on for a moment.


class Drain:
    """Keeps `clients` up to date while a watch is wanted. `changed` is called when it changes."""

    def __init__(self, observation: Observation, changed: Callable[[], None]) -> None:
        self._observation, self._changed = observation, changed
        self._wakeup = Wakeup()
        self._watch: Watch | None = None
        self._watch_since = 0.0
        self._first_seen: dict[int, float] = {}
        self._last_login = 0.0
        self.clients: Clients | None = None

    def want(self, watch: Watch | None) -> None:
        if watch != self._watch:
            self._watch, self._watch_since = watch, time.monotonic()
            self._wakeup.notify()
        if not watch:
            self.clients = None

    async def run(self) -> None:
        while True:
            await self._wakeup.wait()
            while self._watch and (server := self._observation.mysqld):
                await self._watch_server(server)
            self._first_seen = {}

    async def _watch_server(self, server: Mysqld) -> None:
        with server.session() as session, server.session() as holder, server.session() as requester:
            # Log in now, while no client waits.
            await asyncio.gather(holder.run("DO 0"), requester.run("DO 0"), return_exceptions=True)
            while self._watch and self._observation.mysqld is server:
                pause = PAUSES[self._watch]
                try:
                    found = await self._look(session)
                    if self._idle(found):
                        await self._close_idle(session, holder, requester)
                except sql.Error as error:
                    log.info("Cannot watch or close clients' sessions: %s", sql.message(error))
                    pause = max(pause, AFTER_ERROR)
                except Exception:  # An error here must not end the pilot, and mysqld with it.
                    log.exception("Failed to watch or close clients' sessions")
                    pause = 1.0
                await self._wakeup.wait(pause)

    async def _look(self, session: sql.Session) -> list[ClientSession]:
        """Read the sessions, and publish what the protocol needs to know of them."""
        found = await sessions.read(session)
        now, facts = time.monotonic(), self._observation.facts
        assert facts
        self._first_seen = {client.id: self._first_seen.get(client.id, now) for client in found}
        self._last_login = max([self._last_login, *self._first_seen.values()])
        limit = facts.orders.drain_timeout
        by_id = sorted(found, key=lambda client: client.id)
        clients = Clients(
            # Work that is already older than a drain lasts is unlikely to end within it.
            active=sum(not client.gated and client.working_for <= limit for client in found),
            waiting=sum(client.gated for client in found),
            last_login=self._last_login,
            long_running=next(filter(None, (client.long_running(limit) for client in by_id)), ""),
        )
        if self._watch and clients != self.clients:
            self.clients = clients
            self._changed()
        return found

    def _idle(self, found: list[ClientSession]) -> list[ClientSession]:
        """Return the sessions to close now."""
        if self._watch is not Watch.AND_CLOSE_IDLE:
            return []
        now = time.monotonic()
        draining_for = now - self._watch_since
        return [
            client for client in found if client.may_close(now - self._first_seen[client.id], draining_for)
        ]

    async def _close_idle(self, session: sql.Session, holder: sql.Session, requester: sql.Session) -> None:
        facts = self._observation.facts
        async with contextlib.AsyncExitStack() as stack:
            if facts and facts.server and facts.server.writable:
                await stack.enter_async_context(barrier.writes_held_back(holder, requester, session))
            idle = self._idle(await self._look(session))
            deadline = time.monotonic() + LONGEST_BARRIER
            for client in idle:
                if self._watch is not Watch.AND_CLOSE_IDLE or time.monotonic() > deadline:
                    break
                await sessions.close_if_unused(session, client)
