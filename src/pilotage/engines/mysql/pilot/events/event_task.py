"""Running scheduled events on the writable primary, and nowhere else.

mysqld boots with its scheduler off. A primary gives each replicated event the status that it had at its source,
starts the scheduler, and keeps the record for its successors. Every member tells its peers the states that it
knows and the record lacks, which is how they outlast a primary that kept no record.
"""

import asyncio
import contextlib
import logging
import time
from pathlib import Path

from pilotage.engines.mysql.orders import Settings
from pilotage.engines.mysql.pilot.events import event_catalog, event_states
from pilotage.engines.mysql.pilot.events.event_catalog import Event
from pilotage.engines.mysql.pilot.events.event_log import ENABLED, REPLICATED
from pilotage.engines.mysql.pilot.events.event_states import State, Version
from pilotage.engines.mysql.pilot.observation import EACH_SECOND, Observation
from pilotage.engines.mysql.pilot.server import sql
from pilotage.engines.mysql.pilot.server.mysqld import Mysqld
from pilotage.engines.mysql.pilot.server.recheck import Recheck
from pilotage.engines.mysql.settings import variable
from pilotage.errors import Refusal

log = logging.getLogger(__name__)

TICK = 0.25
REPLICA_POLL = 5.0
MAX_STATES_SENT = 200  # States in one message to the peers. The rest follow once these are in the record.
# Not CRC32, which is linear: the same change to two events would cancel out.
_POLL = f"""
SELECT @@event_scheduler = 'ON', @@read_only OR @@offline_mode, COUNT(*), BIT_XOR(CAST(CONV(LEFT(SHA2(
  CONCAT_WS('/', HEX(EVENT_SCHEMA), HEX(EVENT_NAME), CREATED, LAST_ALTERED, STATUS, {event_catalog.FINAL}),
  256), 15), 16, 10) AS UNSIGNED)),
  CRC32(({event_states.DEFINITION}))
FROM information_schema.EVENTS"""


def scheduler_wanted(settings: Settings) -> bool:
    """Whether the user's settings let the event scheduler run. By default they do."""
    for option, values in settings.items():
        if variable(option).endswith("event_scheduler"):
            return not variable(option).startswith(("skip", "disable")) and values[-1].upper() in (
                "ON",
                "1",
                "TRUE",
            )
    return True


class Events:
    """The pilot's background task for scheduled events.

    `notes` is a file for what a member learns while its cluster follows a source, and so can keep no record.
    """

    def __init__(self, observation: Observation, notes: Path) -> None:
        self._observation = observation
        self._notes = notes
        self.problem = ""
        self._server: tuple[Mysqld, sql.Session] | None = None
        self._known: dict[Version, State] | None = None
        self._noted: list[State] = []
        self._traced: set[Version] = set()
        self._handled: object = None
        self._polled: object = None
        self._recheck = Recheck()
        self._due_times: list[int] = []
        self._started = time.time()
        self._served = 0.0  # When another server was last seen to run the events.

    async def run(self) -> None:
        role = None
        while True:
            observation = self._observation
            facts = self._observation.facts
            if facts and (
                facts.orders.source or (not facts.leading and facts.primary and observation.acknowledged)
            ):
                self._served = time.time() - (0 if facts.orders.source else facts.orders.timeout)
            before = role
            server = observation.mysqld
            role = (server, observation.writable, observation.heard_events, facts and facts.orders)
            shortest = EACH_SECOND if observation.writable else REPLICA_POLL
            due = server and self._recheck.due(server.written, shortest)
            if due or role != before or self._one_run_within(TICK):
                self.problem = await self._try_poll()
            await (asyncio.sleep(TICK) if self._one_run_within(2) else observation.next(TICK))

    def _one_run_within(self, seconds: float) -> bool:
        """Whether an event is about to have its one run here, or has just had it. That is recorded at once."""
        return self._observation.writable and any(-2 < due - time.time() < seconds for due in self._due_times)

    async def _try_poll(self) -> str:
        """Poll once, and return a problem to report. Only the writable primary reports any."""
        server = self._observation.mysqld
        if self._server and self._server[0] is not server:
            self._server[1].close()
            self._server = None
            self._handled = None
            self._observation.events_to_send = ()
        if not server:
            return ""
        self._server = self._server or (server, server.session())
        try:
            await self._poll(self._server[1])
        except sql.Error as error:
            problem = f"Scheduled events may not be running as they should: {sql.message(error)}"
        except Refusal as error:
            problem = str(error)
        except Exception as error:  # An error here must not end the pilot, and mysqld with it.
            log.exception("Updating the scheduled events failed")
            problem = f"Scheduled events may not be running as they should ({type(error).__name__}); see the pod's log."
        else:
            return ""
        self._recheck.repeat()
        return problem if self._observation.writable else ""

    async def _poll(self, session: sql.Session) -> None:
        """Turn the scheduler on or off, and reconcile if the events or this member's role have changed."""
        observation = self._observation
        facts = self._observation.facts
        if not facts:
            return
        ((running, closed, *digest),) = await session.run(_POLL)
        if digest[0] or digest != self._polled:  # An event that ends is disabled with no word in the binlog.
            self._recheck.repeat()
        primary = observation.writable and not closed
        follows = facts.orders.source is not None
        runs = primary and scheduler_wanted(facts.orders.settings)
        if running and not runs:
            await session.run("SET GLOBAL event_scheduler=OFF")
        # An applier may be between two changes that have the same time, so a follower waits for quiet.
        quiet = follows and digest == self._polled
        self._polled = digest
        linked = facts.leading or bool(facts.server and facts.server.receiving)  # Or it may have diverged.
        situation = digest, primary, quiet, linked, observation.heard_events
        try:
            if situation != self._handled:
                await self._reconcile(session, primary, quiet, linked, runs and not running)
                self._handled = situation
        finally:  # A failure with one event must not keep the others from running.
            await self._start_scheduler(session, runs and not running)

    async def _reconcile(
        self, session: sql.Session, primary: bool, quiet: bool, linked: bool, start: bool
    ) -> None:
        listed = await event_catalog.events(session)
        record = await event_states.read(session)
        known = await self._known_states(listed, record)
        if primary:
            await self._restore_statuses(session, listed, known, record)
            await self._start_scheduler(session, start)  # Reading binlogs can take long.
        tried = known.keys() | self._traced
        replicated = (event.state for event in listed if event.state.status == REPLICATED)
        unknown = [state for state in replicated if state.final and state.version not in tried]
        if unknown and (primary or quiet):
            earlier = [*record, *self._noted, *(self._known or {}).values()]
            known |= event_states.merged(await event_catalog.trace(session, unknown, earlier))
            self._traced |= {state.version for state in unknown}
            if primary:
                await self._restore_statuses(
                    session, [event for event in listed if event.state in unknown], known, record
                )
                _warn_of_unknown([state for state in unknown if state.version not in known])
        if primary:
            listed = await event_catalog.events(session)
            await self._update_record(session, listed, known, record)
        self._remember(listed, known, record, linked)
        if quiet:
            await self._save_notes()

    async def _start_scheduler(self, session: sql.Session, needed: bool) -> None:
        if needed and self._observation.writable:
            await session.run("SET GLOBAL event_scheduler=ON")

    async def _known_states(self, listed: list[Event], record: list[State]) -> dict[Version, State]:
        """Return what is known of the present versions, other than from this server's own catalog."""
        if self._known is None:
            with contextlib.suppress(OSError):
                self._noted = event_states.decode(await asyncio.to_thread(self._notes.read_bytes))
            self._known = {}
        present = {event.state.version for event in listed}
        self._traced &= present
        states = (*self._noted, *self._known.values(), *self._observation.heard_events, *record)
        return event_states.merged(state for state in states if state.version in present)

    async def _restore_statuses(
        self, session: sql.Session, listed: list[Event], known: dict[Version, State], record: list[State]
    ) -> None:
        """Give each event the status that it is to have on the primary."""
        failure = None
        for event in listed:
            served = max(self._served, self._started) if event.state.status == REPLICATED else self._served
            status = event_catalog.wanted(event, known, record, served)
            if status != event.state.status and self._observation.writable:
                try:
                    await event_catalog.set_status(session, event.state, status)
                except sql.Error as error:
                    failure = error
        if failure:
            raise failure

    async def _update_record(
        self, session: sql.Session, listed: list[Event], known: dict[Version, State], record: list[State]
    ) -> None:
        """Bring the record up to date with the primary's events."""
        # The user gave these that status.
        held = {version for version, state in known.items() if state.status == REPLICATED}
        states = [
            event.state for event in listed if event.state.status != REPLICATED or event.state.version in held
        ]
        # An event that has yet to be traced may need the state of its earlier version.
        present = {state.version for state in states}
        untraced = {event.state.created for event in listed if event.state.version not in present}
        states += [state for state in record if state.created in untraced and state.version not in present]
        if sorted(states) != sorted(record) and self._observation.writable:
            await event_states.write(session, states)

    def _remember(
        self, listed: list[Event], known: dict[Version, State], record: list[State], linked: bool
    ) -> None:
        """Remember what is known, and choose what to tell the peers: the states that the record lacks."""
        self._known = known
        self._due_times = [event.due for event in listed if event.due and event.state.status == ENABLED]
        own = [event.state for event in listed if linked and event.state.status != REPLICATED]
        recorded = event_states.merged(record)
        news = [
            state
            for state in event_states.merged([*known.values(), *own]).values()
            if state.version not in recorded
        ]
        self._observation.events_to_send = tuple(sorted(news)[:MAX_STATES_SENT])

    async def _save_notes(self) -> None:
        """Save the known states to the volume."""
        states = sorted((self._known or {}).values())
        if states != self._noted:
            draft = self._notes.with_suffix(".draft")
            await asyncio.to_thread(draft.write_bytes, event_states.encode(states))
            await asyncio.to_thread(draft.replace, self._notes)
            self._noted = states


def _warn_of_unknown(unknown: list[State]) -> None:
    for state in unknown:
        log.warning(
            "The scheduled event %s.%s stays off unless another member knows that it was enabled. "
            "ALTER EVENT can enable it.",
            state.database,
            state.name,
        )
