"""The clients' sessions as performance_schema shows them, and which of them a drain may close.

Closing a connection that lies in a pool costs nothing, if the pool checks it before the next use. Closing one
that the application holds is an error in that application. The server cannot tell the two apart, so the rules
go by what the session did last.
"""

import re

import msgspec

from pilotage.engines.mysql.pilot.clients.access import WAITS
from pilotage.engines.mysql.pilot.server import sql, threads
from pilotage.engines.mysql.protocol.handover import LONG_LIVED

SHORTEST_IDLE = 0.002  # Seconds. Anything less is a driver between two of its own statements.
LONGEST_IDLE = 0.1
_ENDS_TRANSACTION = ("sql/commit", "sql/rollback")
_DDL = re.compile(r"sql/(alter|create|drop|rename|truncate|optimize)")
# Timers count picoseconds. The present time is the start of this statement.
_QUERY = f"""
SELECT JSON_ARRAYAGG(JSON_ARRAY(
  client.PROCESSLIST_ID, client.THREAD_ID, client.PROCESSLIST_USER, client.PROCESSLIST_COMMAND <> 'Sleep',
  IFNULL(client.PROCESSLIST_INFO LIKE '{WAITS}%', 0) = 1,
  statement.EVENT_ID, IFNULL(SUBSTRING(statement.EVENT_NAME, LENGTH('statement/') + 1), ''),
  COALESCE(
    now.TIMER_START / 1e12 - IF(PROCESSLIST_COMMAND = 'Sleep', statement.TIMER_END, statement.TIMER_START) / 1e12,
    client.PROCESSLIST_TIME, 0),
  IF(work.STATE = 'ACTIVE', IFNULL(now.TIMER_START / 1e12 - work.TIMER_START / 1e12, 0), NULL)))
FROM performance_schema.threads client
LEFT JOIN performance_schema.events_statements_current statement
  ON statement.THREAD_ID = client.THREAD_ID AND statement.NESTING_EVENT_LEVEL = 0
LEFT JOIN performance_schema.events_transactions_current work ON work.THREAD_ID = client.THREAD_ID
LEFT JOIN performance_schema.events_statements_current now
  ON now.THREAD_ID = PS_CURRENT_THREAD_ID() AND now.NESTING_EVENT_LEVEL = 0
WHERE {threads.CLIENTS} AND PROCESSLIST_COMMAND NOT LIKE 'Binlog Dump%' AND PROCESSLIST_COMMAND <> 'Killed'"""


class ClientSession(msgspec.Struct, frozen=True, array_like=True):
    """One client's connection."""

    id: int
    thread: int
    user: str
    running: bool
    gated: bool  # It waits at the gate.
    event: int | None  # Numbers its present or last statement.
    statement: str  # The kind of that, such as sql/commit or com/Ping.
    seconds: float  # For which the statement has run, or the session has been idle.
    transaction: float | None  # The age of its open transaction, in seconds.

    @property
    def working_for(self) -> float:
        """The seconds for which its transaction or statement has run, or 0."""
        return max(self.transaction or 0, self.seconds if self.running and not self.gated else 0)

    def long_running(self, limit: float) -> str:
        """Name its work if that is DDL, or is older than `limit`. The text of SQL may be secret, and is left out."""
        if self.running and _DDL.match(self.statement):
            work = "DDL statement"
        elif self.working_for > limit:
            work = "statement" if self.transaction is None else "transaction"
        else:
            return ""
        return f"the {work} of connection {self.id}, by the user {self.user}"

    def may_close(self, age: float, draining_for: float) -> bool:
        """Whether it is probably in a pool. `age` is the time since it was first seen."""
        if self.running or self.transaction is not None:
            return False
        if age < LONG_LIVED or self.statement == "com/Ping":
            # A short connection ends by itself, and a ping comes just before the connection's use.
            return self.seconds >= LONGEST_IDLE
        if self.statement in _ENDS_TRANSACTION:
            return self.seconds >= SHORTEST_IDLE
        # Another statement may follow. A busy pool is never idle for long, so ask for less as time passes.
        return self.seconds >= max(SHORTEST_IDLE, LONGEST_IDLE - draining_for / 2)


async def read(session: sql.Session) -> list[ClientSession]:
    """Return the clients' sessions, but for readers of the binlog, which are never idle."""
    ((found,),) = await session.run(_QUERY)
    return msgspec.json.decode(found or "[]", type=list[ClientSession], strict=False)


async def close_if_unused(session: sql.Session, client: ClientSession) -> None:
    """Kill a client's connection, unless it has begun another statement since it was read.

    The server checks and kills in one request, which leaves a client little time to come between.
    """
    latest = (
        "SELECT MAX(EVENT_ID) FROM performance_schema.events_statements_current "
        f"WHERE THREAD_ID = {client.thread} AND NESTING_EVENT_LEVEL = 0"
    )
    unused = (
        f"SELECT 1 FROM performance_schema.threads WHERE THREAD_ID = {client.thread} "
        f"AND PROCESSLIST_COMMAND = 'Sleep' AND ({latest}) <=> {client.event or 'NULL'}"
    )
    await session.run(
        f"SET @close = IF(EXISTS({unused}), 'KILL {client.id}', 'DO 0')",
        "PREPARE closing FROM @close",
        "EXECUTE closing",
    )
