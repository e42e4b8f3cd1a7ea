"""Following a source elsewhere. The primary copies it on a channel of its own, and the replicas copy the primary.

Invariant: only what the source shows as executed is applied. It sends a transaction before its own replicas have
acknowledged it, and may drop that one in a failover.

The channel starts at a binlog's beginning, not by GTIDs, and so needs no purged heartbeat or marker.
"""

import asyncio
import contextlib
import logging
import time
from datetime import UTC, datetime

from pilotage.api import times
from pilotage.api.mysql import ReplicaOf
from pilotage.engines.mysql import heartbeat
from pilotage.engines.mysql.gtid import GtidSet
from pilotage.engines.mysql.orders import LINKED, Link, Orders, Promotion
from pilotage.engines.mysql.pilot.observation import Observation
from pilotage.engines.mysql.pilot.replication import filters, source
from pilotage.engines.mysql.pilot.replication.lag import Lag
from pilotage.engines.mysql.pilot.replication.source import Position, Source
from pilotage.engines.mysql.pilot.server import sql
from pilotage.engines.mysql.pilot.server.mysqld import Mysqld
from pilotage.errors import Refusal
from pilotage.pilot.run import PilotContext

log = logging.getLogger(__name__)

TICK = 0.25
RETRY = 2.0
MAX_SECONDS_BEHIND = 30.0
CHANNEL = "FOR CHANNEL 'source'"
_NO_CHANNEL = 3074
_LINKING = Link(state="Linking", message="Connecting to the source.")
_ANY_TABLE = (
    "SELECT 1 FROM information_schema.TABLES "
    "WHERE TABLE_SCHEMA NOT IN ('mysql', 'sys', 'information_schema', 'performance_schema') LIMIT 1"
)
_UNSEEDED = (
    "This cluster has tables, and none of its source's GTIDs, so following would apply every change twice. "
    "Create it anew, and load the dump with `pilotage import --seed`."
)
_STATE = f"""
SELECT @@global.gtid_executed, receiver.SERVICE_STATE, receiver.SOURCE_UUID, receiver.RECEIVED_TRANSACTION_SET,
  receiver.LAST_ERROR_MESSAGE, applier.SERVICE_STATE = 'ON',
  (SELECT {sql.APPLIER_ERROR} FROM performance_schema.replication_applier_status_by_worker
   WHERE CHANNEL_NAME = 'source')
FROM (SELECT 1) one
LEFT JOIN performance_schema.replication_connection_status receiver ON receiver.CHANNEL_NAME = 'source'
LEFT JOIN performance_schema.replication_applier_status applier ON applier.CHANNEL_NAME = 'source'"""


class Relay:
    """The pilot's background task that keeps the primary replicating from the source, while one is ordered."""

    def __init__(self, context: PilotContext, observation: Observation) -> None:
        self._context = context
        self._observation = observation
        self._current: _SourceLink | None = None

    @property
    def report(self) -> Link | None:
        """The link's state. A link that the orders have outdated says nothing of the one that they ask for."""
        if not self._current:
            return None
        return self._current.report if self._wanted() in (None, self._current.key) else _LINKING

    @property
    def lag(self) -> float | None:
        return self._current.lag.seconds(time.monotonic()) if self._current else None

    async def run(self) -> None:
        while True:
            pause: float | None = 1.0
            try:
                pause = await self._reconcile()
            except sql.Error as error:
                log.warning("Cannot set up or change replication from the source: %s", sql.message(error))
            except Exception:  # An error here must not end the pilot, and mysqld with it.
                log.exception("Following the source failed")
            await (self._observation.next(TICK) if pause is None else asyncio.sleep(pause))

    def _order(self) -> ReplicaOf | None:
        facts = self._observation.facts
        return facts.orders.source if facts and facts.leading and not self._observation.closing else None

    def _wanted(self) -> object:
        """Return all that the link must be made anew for, or None if there is to be no link."""
        facts, order = self._observation.facts, self._order()
        if not order or not facts or not facts.record:
            return None
        checks = order.ca_secret, facts.orders.source_verify, facts.orders.source_ignore
        return self._observation.mysqld, order.host, order.port, checks, facts.record.epoch

    async def _reconcile(self) -> float | None:
        """Start, advance or drop the link as the orders say. Return the seconds to wait, or None with no link."""
        facts = self._observation.facts
        server = self._observation.mysqld
        current = self._current
        order, key = self._order(), self._wanted()
        if current and current.key != key:
            current.close()
            self._current = None
        if not facts or not facts.server or not server:
            return None
        if not order:
            if facts.server.relaying:
                with server.session() as session:
                    await _drop_channel(session, server.channel_lock)
            return None
        if facts.server.writable or not self._observation.acknowledged:
            return TICK
        self._current = current = self._current or _SourceLink(key, self._context, server, facts.orders)
        before = current.report
        current.report = await current.step(order, facts.orders.promotion)
        if current.report != before:
            log.info("%s: %s", current.report.state, current.report.message)
            self._context.wakeup.notify()
        return TICK if current.report.state in (LINKED, "SourceLagging", "Linking") else RETRY / 2


class _SourceLink:
    """One primary's link to one source."""

    def __init__(self, key: object, context: PilotContext, server: Mysqld, orders: Orders) -> None:
        self.key = key
        self._context = context
        self._session = server.session()
        self._channel_lock = server.channel_lock
        self._verify = orders.source_verify
        self._ignore = orders.source_ignore
        self.report = _LINKING
        self._made_at = time.monotonic()
        self.lag = Lag()
        self._source: Source | None = None
        self._linked_uuid = ""  # The UUID of the server whose binlog is in the relay log.
        self._last_answer: tuple[datetime, Position] | None = None
        self._awaited = GtidSet(), time.monotonic()  # What the source held, and since when that is awaited.
        self._goal: tuple[str, GtidSet] | None = None
        self._marker_uuids: set[str] = set()
        self._tried_at = 0.0

    def close(self) -> None:
        self._session.close()
        if self._source:
            self._source.session.close()

    async def step(self, order: ReplicaOf, promotion: Promotion | None) -> Link:
        """Compare this server with the source, take one step to follow it or be promoted, and return the state."""
        if promotion and self.report.drained == promotion.id:
            return self.report
        self._marker_uuids = {*order.cluster_ids, self._context.environment.cluster_id}
        ((executed, receiver, uuid, received, receiver_error, applying, failure),) = await self._session.run(
            _STATE
        )
        mine = GtidSet.parse(executed)
        received = GtidSet.parse(received or "")
        trusted = bool(self._linked_uuid) and uuid == self._linked_uuid
        if trusted and failure and not applying and await filters.skip_ignored(self._session, self._ignore):
            failure = None
        try:
            self._source = self._source or Source(
                await source.credentials(self._context, order, self._verify), self._verify
            )
            theirs = await self._source.position()
            self._last_answer = datetime.now(UTC), theirs
            self.lag.note(time.monotonic(), self._with_data(theirs.executed), mine)
            if order.seed != "Manual" and (extra := self._with_data(mine - theirs.executed)):
                link = Link(state="Diverged", message=_diverged_message(extra))
                # When the writable site moves, the old one follows the new one while that still catches up with it.
                if theirs.closed and not promotion and time.monotonic() - self._made_at < MAX_SECONDS_BEHIND:
                    link = Link(
                        state="Linking", message="Waiting for the source to catch up with this cluster."
                    )
            elif (
                receiver not in ("ON", "CONNECTING")
                or self._linked_uuid != theirs.uuid
                or uuid not in ("", theirs.uuid)
            ):
                link = await self._connect(self._source, order, theirs, mine, receiver_error)
            else:
                if trusted and not applying:
                    await self._apply((theirs.executed & received) - mine, failure)
                link = self._link_state(theirs, mine, failure)
        except (Refusal, OSError) as error:
            self._source = None
            unreachable = Link(state="SourceUnreachable", message=str(error))
            if not promotion or promotion.lossless:
                return unreachable
            # The source cannot be asked, and what it has sent is most likely acknowledged.
            if trusted and not failure and (applying or received - mine):
                await self._apply(GtidSet() if applying else received - mine, failure)
                return unreachable
            return await self._end_link(promotion, self._describe_unknown_loss(mine))
        return await self._promote(promotion, link, theirs, mine) if promotion else link

    def _with_data(self, gtids: GtidSet) -> GtidSet:
        """Return the GTIDs without heartbeats and markers, which are empty transactions."""
        return GtidSet(
            {
                key: part
                for key, part in heartbeat.without_heartbeats(gtids).parts.items()
                if key[0] not in self._marker_uuids
            }
        )

    async def _connect(
        self, origin: Source, order: ReplicaOf, theirs: Position, mine: GtidSet, receiver_error: str | None
    ) -> Link:
        """Create the channel anew, from the latest binlog of the source before which nothing is lacking here."""
        linking = Link(
            state="Linking", message=f"Connecting to the source. {(receiver_error or '')[:300]}".strip()
        )
        if self._linked_uuid == theirs.uuid and time.monotonic() - self._tried_at < RETRY:
            return linking
        if order.seed == "Manual" and await self._is_unseeded(theirs, mine):
            return Link(state="Diverged", message=_UNSEEDED)
        for binlog in reversed(await origin.binlogs()):
            if not self._with_data((await origin.previous(binlog) | theirs.purged) - mine):
                break
        else:
            return Link(
                state="SourcePurged",
                message="The source has purged binlogs that this cluster lacks: rebuild it.",
            )
        self._linked_uuid = ""
        self._tried_at = time.monotonic()
        # Anew, since `origin` outlives a rotation.
        donor = await source.credentials(self._context, order, self._verify)
        await _drop_channel(self._session, self._channel_lock)
        await self._change_channel(
            f"CHANGE REPLICATION SOURCE TO SOURCE_HOST={sql.text(donor.address)}, SOURCE_PORT={donor.port}, "
            f"SOURCE_LOG_FILE={sql.text(binlog)}, SOURCE_LOG_POS=4, SOURCE_SSL=1, "
            f"SOURCE_SSL_VERIFY_SERVER_CERT={int(self._verify == 'Identity')}, "
            f"SOURCE_SSL_CA={sql.text(donor.authority)}, SOURCE_RETRY_COUNT=1, SOURCE_CONNECT_RETRY=1 {CHANNEL}",
            # A transaction that is left out is committed empty, so the GTID set stays whole.
            f"CHANGE REPLICATION FILTER REPLICATE_WILD_IGNORE_TABLE=({', '.join(map(sql.text, self._ignore))}) "
            f"{CHANNEL}",
            f"START REPLICA IO_THREAD USER={sql.text(donor.user)} PASSWORD={sql.text(donor.password)} {CHANNEL}",
        )
        self._linked_uuid = theirs.uuid
        return linking

    async def _is_unseeded(self, theirs: Position, mine: GtidSet) -> bool:
        """Whether a dump was loaded without its GTIDs, so that the source's history would be applied on top of it."""
        history = self._with_data(theirs.executed)
        return bool(history and not history & mine and await self._session.run(_ANY_TABLE))

    async def _apply(self, gtids: GtidSet, failure: int | None) -> None:
        """Run the applier until it has these GTIDs. After a failure, try again only now and then."""
        if gtids and (not failure or time.monotonic() - self._tried_at > RETRY * 5):
            self._tried_at = time.monotonic() if failure else self._tried_at
            await self._change_channel(f"START REPLICA SQL_THREAD UNTIL SQL_AFTER_GTIDS='{gtids}' {CHANNEL}")

    async def _change_channel(self, *statements: str) -> None:
        async with self._channel_lock:
            await self._session.run(*statements)

    def _link_state(self, theirs: Position, mine: GtidSet, failure: int | None) -> Link:
        """Return the state of a channel that is connected: failing, lagging or in order."""
        if failure:  # Only the number: the text can quote a row, or a password.
            message = (
                f"A transaction of the source cannot be applied (error {failure}): see the primary's log."
            )
            return Link(state="SourceUnapplied", message=message)
        if not self._with_data(self._awaited[0] - mine):
            self._awaited = theirs.executed, time.monotonic()
        if time.monotonic() - self._awaited[1] > MAX_SECONDS_BEHIND:
            return Link(
                state="SourceLagging", message=f"More than {MAX_SECONDS_BEHIND:.0f} s behind the source."
            )
        return Link(state=LINKED, message="Following the source.")

    async def _promote(self, promotion: Promotion, link: Link, theirs: Position, mine: GtidSet) -> Link:
        """End the link once the promotion need wait no longer. Until then, return `link`."""
        lacking = self._with_data(theirs.executed - mine)
        if theirs.closed and not lacking and link.state != "Diverged":
            return await self._end_link(promotion, "The source is read-only, and all that it holds is here.")
        if promotion.lossless:
            return link
        if not self._goal or self._goal[0] != promotion.id or theirs.closed:
            self._goal = promotion.id, lacking
        cannot_catch_up = link.state in ("Diverged", "SourcePurged", "SourceUnapplied")
        if not cannot_catch_up and not self._goal[1] <= mine:
            return link
        lost = (
            f"{lacking.count()} of its transactions are not here ({_short(lacking)})"
            if lacking
            else "all that it holds is here"
        )
        warning = "" if theirs.closed else " It still takes writes, which will not arrive: make it read-only."
        return await self._end_link(promotion, f"The source answers, and {lost}.{warning}")

    def _describe_unknown_loss(self, mine: GtidSet) -> str:
        """Describe what may be lost by a promotion while the source does not answer."""
        held = f"This cluster holds {_short(self._with_data(mine)) or 'no transaction'}"
        if not self._last_answer:
            return f"The source does not answer. {held}; whatever else it committed may be lost."
        when = self._last_answer[0]
        lacking = self._with_data(self._last_answer[1].executed - mine)
        known = f"{lacking.count()} of its transactions are not here, and " if lacking else ""
        since = f"{known}whatever it committed since may be lost"
        return f"The source last answered at {times.text(when)}: {since}. {held}."

    async def _end_link(self, promotion: Promotion, note: str) -> Link:
        """Drop the channel, and report that the promotion can go ahead."""
        await _drop_channel(self._session, self._channel_lock)
        self._linked_uuid = ""
        return Link(state="Drained", message=note, drained=promotion.id)


async def _drop_channel(session: sql.Session, lock: asyncio.Lock) -> None:
    async with lock:
        # There may be no such channel, or a broken one that came with a clone.
        with contextlib.suppress(sql.Error):
            await session.run(f"STOP REPLICA {CHANNEL}")
        try:
            await session.run(f"RESET REPLICA ALL {CHANNEL}")
        except sql.Error as error:
            if sql.code(error) != _NO_CHANNEL:
                raise


def _diverged_message(extra: GtidSet) -> str:
    return (
        f"This cluster holds {extra.count()} transaction(s) that its source lacks ({_short(extra)}). "
        "It stays read-only and follows nothing. Save what you need of them, and then rebuild it."
    )


def _short(gtids: GtidSet) -> str:
    return text if len(text := str(gtids)) <= 400 else f"{text[:400].rpartition(',')[0]},..."
