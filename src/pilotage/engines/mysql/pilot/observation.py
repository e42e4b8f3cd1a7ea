"""What the member's loop last saw, for the work that runs beside it."""

import asyncio
import time

from pilotage.engines.mysql.gtid import GtidSet
from pilotage.engines.mysql.pilot.events.event_states import State
from pilotage.engines.mysql.pilot.server.mysqld import Mysqld
from pilotage.engines.mysql.protocol import leading
from pilotage.engines.mysql.protocol.facts import Facts

# The pause of a task that runs once a second. The loop's passes are a second apart, so a whole one would skip some.
EACH_SECOND = 0.75


class Observation:
    """The latest facts, which the loop writes and the other tasks only read, and the events that they
    exchange.
    """

    def __init__(self) -> None:
        self.facts: Facts | None = None
        self.mysqld: Mysqld | None = None
        self.closing = False  # It is handing over.
        self.events_to_send: tuple[State, ...] = ()  # States of scheduled events, to send to the peers.
        self.heard_events: tuple[State, ...] = ()  # And those that the peers sent.
        self._updated = asyncio.Event()

    def update(self, facts: Facts, mysqld: Mysqld | None, closing: bool) -> None:
        """Take in one pass of the loop, and wake the tasks that wait for it."""
        self.facts, self.mysqld, self.closing = facts, mysqld, closing
        self._updated.set()
        self._updated.clear()

    async def next(self, pause: float) -> None:
        """Wait for the first update that comes at least `pause` seconds from now.

        The loop passes once a second, more often after a change, and not at all while it takes a slow step.
        Idle tasks wait here and set no timers, since waking the process costs more than the little that they do.
        """
        due = time.monotonic() + pause
        await self._updated.wait()
        while time.monotonic() < due:
            await self._updated.wait()

    @property
    def acknowledged(self) -> GtidSet | None:
        """The transactions that no election can undo, or None if that is unknown.

        They are those that a primary shows once its marker is acknowledged.
        """
        facts = self.facts
        if not facts or not facts.record or not facts.server:
            return None
        if facts.leading:
            return facts.server.executed if leading.marked(facts, facts.record, facts.server) else None
        primary = facts.primary
        return primary.executed if primary and primary.lead and primary.lead.marked else None

    @property
    def writable(self) -> bool:
        """Whether this member is the primary, and takes clients' writes."""
        facts = self.facts
        if not facts or not facts.server or not facts.leading or facts.orders.source or self.closing:
            return False
        return facts.server.writable and not facts.server.offline

    @property
    def all_following(self) -> bool:
        """Whether every other member is heard, and is attached to a primary."""
        facts = self.facts
        others = [facts.peers.get(name) for name in facts.orders.members if name != facts.me] if facts else []
        return all(peer and peer.link for peer in others)
