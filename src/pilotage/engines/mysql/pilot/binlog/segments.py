"""Cutting segments of the archive from a server's binlogs, and relay logs from segments."""

from collections.abc import Callable, Iterator
from pathlib import Path
from typing import NamedTuple

from pilotage.engines.mysql import heartbeat
from pilotage.engines.mysql.gtid import GtidSet
from pilotage.engines.mysql.pilot.binlog import reader
from pilotage.engines.mysql.pilot.binlog.reader import Binlog, Transaction


class Cursor(NamedTuple):
    file: Path
    offset: int = 0


class Cut(NamedTuple):
    gtids: GtidSet  # That were written.
    last: int  # When the last of them was committed.
    until: int  # The same, with the heartbeats and all else that was passed over.
    cursor: Cursor  # Where to go on.
    stopped: bool  # By a transaction, and not by the file's end.


def binlogs(data: Path) -> list[Path]:
    return [data / Path(line).name for line in (data / "binlog.index").read_text().splitlines()]


def previous(path: Path, purged: GtidSet) -> GtidSet:
    """All that came before it. The file itself does not name what its server got by a clone."""
    with reader.opened(path) as file:
        if (found := file.head().previous) is None:
            raise reader.BinlogError(f"{path.name} does not say what came before it", 0)
    return heartbeat.excluded(found | purged)


def first_needed(paths: list[Path], purged: GtidSet, archived: GtidSet) -> Path | None:
    """None if the binlogs do not reach back to the archive."""
    return next((path for path in reversed(paths) if previous(path, purged) <= archived), None)


def acknowledged(cursor: Cursor, target: Path, archived: GtidSet, safe: GtidSet) -> Cut:
    """From one binlog, since the clocks by which transactions are applied side by side begin anew in each."""
    return _cut(cursor, target, archived, lambda each: safe.has(each.uuid, each.number, each.tag))


def up_to(source: Path, target: Path, held: GtidSet, history: GtidSet, time: int) -> tuple[GtidSet, bool]:
    """What a restore applies of a segment, and whether that reaches the moment."""
    late = False

    def wanted(each: Transaction) -> bool:
        nonlocal late
        ours = history.has(each.uuid, each.number, each.tag)
        late = ours and each.time > time and not held.has(each.uuid, each.number, each.tag)
        return ours and not late

    return _cut(Cursor(source), target, held, wanted, relay=True).gtids, late


def _cut(
    cursor: Cursor,
    target: Path,
    skipped: GtidSet,
    allowed: Callable[[Transaction], bool],
    relay: bool = False,
) -> Cut:
    runs: list[tuple[str, str, int, int]] = []
    last = until = 0
    offset, stopped = cursor.offset, False
    with reader.opened(cursor.file) as source, target.open("wb") as file:
        file.write(reader.preamble(source.head().description))
        file.write(reader.rotation(file.tell()) * relay)
        for each in _whole(source, offset):
            if allowed(each):
                until = each.time
            elif stopped := not heartbeat.matches(each.uuid, each.tag):
                break
            offset = each.end
            if not heartbeat.matches(each.uuid, each.tag) and not skipped.has(
                each.uuid, each.number, each.tag
            ):
                file.writelines(source.chunks(each.start, each.end))
                follows = runs and runs[-1][:2] == (each.uuid, each.tag) and runs[-1][3] + 1 == each.number
                runs.append((each.uuid, each.tag, runs.pop()[2] if follows else each.number, each.number))
                last = each.time
    gtids = GtidSet.parse(
        ",".join(":".join(filter(None, (uuid, tag, f"{a}-{b}"))) for uuid, tag, a, b in runs)
    )
    return Cut(gtids, last, until, Cursor(cursor.file, offset), stopped)


def _whole(source: Binlog, offset: int) -> Iterator[Transaction]:
    """mysqld may be in the middle of writing the last."""
    return (each for each in source.transactions(offset) if each.whole)
