"""A ledger of writes in a keyspace of its own, written and read at QUORUM.

Run as a program, this module is the writers of a drill.
"""

import sys
from collections import Counter
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path

from cassandra.query import SimpleStatement

from pilotage.client import ledger, writers
from pilotage.engines.cassandra.login import FAILURES, Login


class Ledger(ledger.Ledger):
    """Writes keys to a ring, and reads each back at once.

    The driver retries a request as it does by default, so `errors` holds what an application would see.
    """

    failures = FAILURES

    def __init__(self, login: Login, writers: int = 4, pause: float = 0.01) -> None:
        super().__init__(login.host, writers, pause)
        self._login = login
        self.table = f"{self.name}.keys_written"
        self.stale: list[int] = []
        """Keys that a read just after their write did not find."""

    def _create(self) -> None:
        with self._login.connect() as session:
            nodes = {host.host_id: host.datacenter for host in session.cluster.metadata.all_hosts()}
            factors = {name: str(min(3, size)) for name, size in Counter(nodes.values()).items()}
            replication = {"class": "NetworkTopologyStrategy", **factors}
            session.execute(f"CREATE KEYSPACE {self.name} WITH replication = %s", (replication,))
            session.execute(f"CREATE TABLE {self.table} (key bigint PRIMARY KEY)")
            for host in session.get_pool_state():  # The driver can return before every node knows the table.
                self._retry(partial(session.execute, f"SELECT key FROM {self.table}", host=host), 30)

    @contextmanager
    def _writer(self, address: str) -> Iterator[ledger.Write]:
        insert = SimpleStatement(f"INSERT INTO {self.table} (key) VALUES (%s)", is_idempotent=True)
        select = SimpleStatement(f"SELECT key FROM {self.table} WHERE key = %s", is_idempotent=True)
        with self._login.connect(address) as session:

            def write(key: int) -> None:
                session.execute(insert, (key,))
                if not session.execute(select, (key,)).one():
                    self.stale.append(key)

            yield write

    def _held(self, keys: Collection[int], timeout: float) -> set[int]:
        def read() -> set[int]:
            with self._login.connect() as session:
                return {row.key for row in session.execute(f"SELECT key FROM {self.table}")}

        return self._retry(read, timeout)

    def drop(self, timeout: float = 20) -> None:
        def drop() -> None:
            with self._login.connect() as session:
                session.execute(f"DROP KEYSPACE IF EXISTS {self.name}")

        self._retry(drop, timeout)


if __name__ == "__main__":
    writers.serve(Ledger(Login.from_folder(Path(sys.argv[1]))))
