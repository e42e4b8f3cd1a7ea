"""Cutting segments of the archive from a server's binlogs, and relay logs from segments."""

from collections.abc import Callable, Iterator
from pathlib import Path
from typing import NamedTuple

from pilotage.engines.mysql import heartbeat
from pilotage.engines.mysql.gtid import GtidSet
from pilotage.engines.mysql.pilot.binlog import reader
from pilotage.engines.mysql.pilot.binlog.reader import Binlog, Transaction


class Cursor(NamedTuple):
    """A position in a binlog."""

    file: Path
    offset: int = 0


class Cut(NamedTuple):
    """The result of copying transactions out of a binlog."""

    gtids: GtidSet  # That were written.
    last: int  # When the last of them was committed.
    until: int  # The same, with the heartbeats and all else that was passed over.
    cursor: Cursor  # Where to go on.
    stopped: bool  # By a transaction, and not by the file's end.


def binlogs(data: Path) -> list[Path]:
    """Return a data directory's binlogs, oldest first."""
    return [data / Path(line).name for line in (data / "binlog.index").read_text().splitlines()]


def previous(path: Path, purged: GtidSet) -> GtidSet:
    """Return the GTIDs that came before a binlog.

    `purged` adds what the server got by a clone, which the file omits.
    """
    with reader.opened(path) as file:
        if (found := file.head().previous) is None:
            raise reader.BinlogError(f"{path.name} does not say what came before it", 0)
    return heartbeat.without_heartbeats(found | purged)


def first_needed(paths: list[Path], purged: GtidSet, archived: GtidSet) -> Path | None:
    """Return the binlog in which the archive ends, or None if the binlogs do not reach back to it."""
    return next((path for path in reversed(paths) if previous(path, purged) <= archived), None)


def acknowledged(cursor: Cursor, target: Path, archived: GtidSet, safe: GtidSet) -> Cut:
    """Copy to `target` the transactions that are in `safe` and not yet archived.

    They come from one binlog, since the logical clocks for parallel replication begin anew in each.
    """
    return _cut(cursor, target, archived, lambda found: safe.has(found.uuid, found.number, found.tag))


def up_to(source: Path, target: Path, held: GtidSet, history: GtidSet, time: int) -> tuple[GtidSet, bool]:
    """Write a segment's transactions up to `time` as a relay log.

    Return their GTIDs, and whether `time` is reached.
    """
    late = False

    def wanted(transaction: Transaction) -> bool:
        nonlocal late
        ours = history.has(transaction.uuid, transaction.number, transaction.tag)
        late = (
            ours
            and transaction.time > time
            and not held.has(transaction.uuid, transaction.number, transaction.tag)
        )
        return ours and not late

    return _cut(Cursor(source), target, held, wanted, relay=True).gtids, late


def _cut(
    cursor: Cursor,
    target: Path,
    skipped: GtidSet,
    allowed: Callable[[Transaction], bool],
    relay: bool = False,
) -> Cut:
    """Copy transactions to `target` up to the first that is not allowed, without heartbeats and those in `skipped`."""
    runs: list[tuple[str, str, int, int]] = []
    last = until = 0
    offset = cursor.offset
    stopped = False
    with reader.opened(cursor.file) as source, target.open("wb") as file:
        file.write(reader.preamble(source.head().description))
        if relay:
            file.write(reader.rotation(file.tell()))
        for transaction in _whole_transactions(source, offset):
            if allowed(transaction):
                until = transaction.time
            elif stopped := not heartbeat.matches(transaction.uuid, transaction.tag):
                break
            offset = transaction.end
            if not heartbeat.matches(transaction.uuid, transaction.tag) and not skipped.has(
                transaction.uuid, transaction.number, transaction.tag
            ):
                file.writelines(source.chunks(transaction.start, transaction.end))
                follows = (
                    runs
                    and runs[-1][:2] == (transaction.uuid, transaction.tag)
                    and runs[-1][3] + 1 == transaction.number
                )
                runs.append(
                    (
                        transaction.uuid,
                        transaction.tag,
                        runs.pop()[2] if follows else transaction.number,
                        transaction.number,
                    )
                )
                last = transaction.time
    gtids = GtidSet.parse(
        ",".join(":".join(filter(None, (uuid, tag, f"{a}-{b}"))) for uuid, tag, a, b in runs)
    )
    return Cut(gtids, last, until, Cursor(cursor.file, offset), stopped)


def _whole_transactions(source: Binlog, offset: int) -> Iterator[Transaction]:
    """Yield the whole transactions. mysqld may be in the middle of writing the last."""
    return (transaction for transaction in source.transactions(offset) if transaction.whole)
