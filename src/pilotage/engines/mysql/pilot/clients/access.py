"""Whether clients get into mysqld: refused, waiting at the gate, or admitted.

The gate turns the errors of a change of primary into a short wait. It is a pair of statements at the start of
`init_connect`, which mysqld runs after each login and before the client's first statement. The first waits
while the pilot's session holds a named lock. The second fails, which ends the connection, unless the pilot has
taken the gate out of `init_connect` by then.

Invariant: a waiting client gets in only through `admit`. If the pilot's session is lost or the wait runs out,
it is disconnected.

Clients poll the lock and never take it, and its name is new each time, so none can hold up the others.
"""

import asyncio
import logging
import secrets
import time
from collections.abc import Callable

from pilotage.engines.mysql import names
from pilotage.engines.mysql.pilot.server import sql, threads

log = logging.getLogger(__name__)

LONGEST_WAIT = 15.0  # Seconds at the gate: more than the longest drain.
POLL = 0.01
WAITS = "DO /* pilotage gate */ BENCHMARK"
_END = "/* end of the pilotage gate */;"
HAS_GATE = f"LOCATE('{_END}', @@global.init_connect) > 0"
_USERS_OWN = f"SUBSTRING_INDEX(@@global.init_connect, '{_END}', -1)"
_REMOVE_GATE = (f"SET GLOBAL init_connect={_USERS_OWN}", "DO RELEASE_ALL_LOCKS()")
_RUNNING = f"{threads.CLIENTS} AND PROCESSLIST_COMMAND IN ('Query', 'Execute')"
_EVENTS = "NAME = 'thread/sql/event_worker'"
# While a primary closes: seconds until statements in its way are interrupted, and until clients are dropped.
INTERRUPT_AFTER = 0.1
DROP_AFTER = 0.5
ANSWER_TIMEOUT = 0.1


class Access:
    """Refuses, gates and admits clients. `session` is the one that observes mysqld, and holds the gate."""

    def __init__(self, session: sql.Session, new_session: Callable[[], sql.Session]) -> None:
        self._session, self._new_session = session, new_session
        self._before_gate: set[int] = set()  # Sessions that were in when the gate was set.
        self.only_gated = False  # Those have been dropped.

    async def refuse(self) -> None:
        """Refuse new clients, and kill the sessions of clients and scheduled events."""
        await _refuse(self._session)
        await self._session.run(*_REMOVE_GATE)

    async def make_read_only(self) -> None:
        await self._session.run("SET GLOBAL super_read_only=ON")

    async def admit(self, writable: bool) -> None:
        """Let clients in, and let them write if `writable`."""
        statements = ["SET GLOBAL read_only=OFF"] if writable else []
        await self._session.run(*statements, *_REMOVE_GATE, "SET GLOBAL offline_mode=OFF")

    async def gate(self, cut: bool) -> None:
        """Carry out `steps.Gate`."""
        try:
            ((has_gate, refusing, pilot),) = await self._session.run(
                f"SELECT {HAS_GATE}, @@offline_mode, CONNECTION_ID()"
            )
            if refusing or not has_gate:
                await self._set_gate(pilot)
            if cut:
                await self._drop_ungated()
        except sql.Error as error:
            log.warning("Clients are refused, as they cannot be made to wait: error %d", sql.code(error))
            await self.refuse()

    async def _set_gate(self, pilot: int) -> None:
        self.only_gated = False
        lock = f"'pilotage-{secrets.token_hex(8)}'"
        gate = (
            f"{WAITS}({round(LONGEST_WAIT / POLL)}, IS_USED_LOCK({lock}) <=> {pilot} AND SLEEP({POLL}));"
            f"DO (SELECT 1 UNION ALL SELECT 2 WHERE LOCATE({lock}, @@global.init_connect)) {_END}"
        )
        await self._session.run(
            f"DO GET_LOCK({lock}, 0)", f"SET GLOBAL init_connect=CONCAT({sql.text(gate)}, {_USERS_OWN})"
        )
        self._before_gate = await threads.find(self._session, threads.CLIENTS)
        await self._session.run("SET GLOBAL offline_mode=OFF")

    async def _drop_ungated(self) -> None:
        """Kill the sessions from before the gate, the superuser's, which it spares, and scheduled events."""
        await self._session.run("SET GLOBAL event_scheduler=OFF")
        before = ", ".join(map(str, (0, *self._before_gate)))
        ungated = f"(PROCESSLIST_ID IN ({before}) OR PROCESSLIST_USER = '{names.SUPERUSER}' OR {_EVENTS})"
        await threads.kill(self._session, ungated)
        self.only_gated = True

    async def close(self) -> None:
        """Go read-only, let each commit that was in flight get its answer, and then refuse clients.

        Going read-only waits for statements that write. One that is interrupted still answers truly.
        """
        closing = asyncio.create_task(self.make_read_only())
        try:
            with self._new_session() as other:
                if not (await asyncio.wait([closing], timeout=INTERRUPT_AFTER))[0]:
                    await threads.kill(other, _EVENTS)
                    await threads.kill_all(other, await threads.find(other, _RUNNING), "QUERY")
                if not (await asyncio.wait([closing], timeout=DROP_AFTER - INTERRUPT_AFTER))[0]:
                    await _refuse(other)
            await closing
        finally:
            closing.cancel()
        deadline = time.monotonic() + ANSWER_TIMEOUT
        answering = await threads.find(self._session, _RUNNING)
        while answering and time.monotonic() < deadline:
            await asyncio.sleep(0.002)
            answering &= await threads.find(self._session, _RUNNING)
        await self.refuse()


def behind_any_gate(value: str) -> str:
    """Return SQL for a new value of `init_connect`, which leaves the gate in place if it is set."""
    length = f"CHAR_LENGTH(@@global.init_connect) - CHAR_LENGTH({_USERS_OWN})"
    return f"CONCAT(LEFT(@@global.init_connect, {length}), {value})"


async def _refuse(session: sql.Session) -> None:
    await session.run("SET GLOBAL offline_mode=ON", "SET GLOBAL event_scheduler=OFF")
    # offline_mode spares administrators, and scheduled events that are running.
    await threads.kill(session, f"({threads.CLIENTS} OR {_EVENTS})")
