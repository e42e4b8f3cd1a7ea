"""Recording a dump's GTIDs, so that the cluster can follow the server that the dump came from.

Invariant: they are recorded only after the whole file has loaded, and only on a cluster's single member.
`gtid_purged` is not replicated, so another member would lack them; one that joins later gets them with its clone.
"""

import contextlib

import pymysql

from pilotage.engines.mysql.dump.rules import Stored
from pilotage.engines.mysql.dump.sessions import Connect, Connection, ask
from pilotage.engines.mysql.dump.statements import LineError
from pilotage.engines.mysql.gtid import GtidSet
from pilotage.errors import Refusal

_REPLICAS = "SELECT ID FROM information_schema.PROCESSLIST WHERE USER LIKE 'pilotage\\_replica\\_%'"


class Seed:
    """Checks that a dump can seed the cluster, and then records its GTIDs.

    `connect` opens a session with full rights on the server whose UUID is `server`.
    """

    def __init__(self, connect: Connect, server: str) -> None:
        self._connect = connect
        self._server = server
        self._gtids: GtidSet | None = None
        with connect() as connection:
            self._check_alone(connection)
            self._schedules = ask(connection, "SELECT @@event_scheduler") == [("ON",)]

    def accept_gtids(self, line: int, gtids: GtidSet) -> None:
        """Keep the dump's GTID_PURGED for `record`. Refuse a second one, or one that the cluster is past."""
        if self._gtids not in (None, gtids):
            raise LineError(
                line, "this GTID_PURGED differs from an earlier one. A seed must be a single dump."
            )
        held = self._executed()
        if later := GtidSet({key: part for key, part in (held - gtids).parts.items() if key in gtids.parts}):
            raise LineError(
                line,
                f"the cluster already holds later transactions of this source ({later}). Seed a new one.",
            )
        self._gtids = gtids

    def check(self, line: int, stored: Stored) -> None:
        """Refuse an event that would start to run here, and so change the data."""
        if stored.scheduled and self._schedules:
            raise LineError(
                line,
                f"the {stored} would run here as well as on the source, and change the seed. "
                "Set event_scheduler to OFF in the cluster's config until it is promoted.",
            )

    def record(self) -> None:
        """Add the dump's GTIDs to the server's gtid_purged."""
        if self._gtids is None:
            raise Refusal(
                "The file sets no GTID_PURGED, so it is no seed: dump again, without --set-gtid-purged, "
                "from a server with gtid_mode=ON."
            )
        missing = self._gtids - self._executed()
        with self._connect() as connection:
            self._check_alone(connection)
            if missing:
                ask(connection, "SET GLOBAL gtid_purged = %s", f"+{missing}")
            # A member that attached just now lacks them. When it attaches again, it sees that, and clones.
            for (thread,) in ask(connection, _REPLICAS):
                with contextlib.suppress(pymysql.MySQLError):  # It may have ended by now.
                    ask(connection, "KILL %s", thread)

    def _executed(self) -> GtidSet:
        with self._connect() as connection:
            return GtidSet.parse(ask(connection, "SELECT @@global.gtid_executed")[0][0])

    def _check_alone(self, connection: Connection) -> None:
        if ask(connection, "SELECT @@server_uuid") != [(self._server,)] or ask(connection, _REPLICAS):
            raise Refusal("The cluster has a second member, so no GTID is recorded: set replicas to 1 first.")
