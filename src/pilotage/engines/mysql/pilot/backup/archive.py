"""The binlog archive as it lies in a store, and the way through it from a backup to a moment.

Members commit in one order, so a cluster's history is one line, and a GTID set's size is a position on it.
Heartbeats are left out. Times are microseconds since 1970, by the primary's clock.
"""

import re
from collections.abc import Sequence
from datetime import UTC, datetime, timedelta
from typing import NamedTuple

import msgspec

from pilotage.api import times
from pilotage.api.restore import LATEST, Manifest
from pilotage.api.schema import Model
from pilotage.api.stored import Damaged
from pilotage.backup.repository import pieces
from pilotage.backup.repository.pieces import File
from pilotage.backup.repository.repository import Repository
from pilotage.engines.mysql.gtid import GtidSet
from pilotage.errors import Refusal

_ORIGIN = datetime.fromtimestamp(0, UTC)


class Head(Model, frozen=True, kw_only=True):
    """How far the archive has come. It is stored as head.json."""

    epoch: int = 0  # Of its writer. A deposed primary leaves a later one alone.
    gtids: str = ""  # The history so far.
    missing: str = ""  # What of it is not archived: its beginning, and any gap.
    until: int = 0  # All that was acknowledged before this is in `gtids`.
    broken: int = 0  # Where the last gap begins.


class Segment(Model, frozen=True, kw_only=True):
    """A binlog with the transactions that follow `previous`."""

    previous: str
    gtids: str
    file: File


class Point(Model, frozen=True, kw_only=True):
    """Where a backup stands: a clone ends somewhere between the two sets."""

    before: str
    after: str
    time: int


class Name(NamedTuple):
    """The name of a segment in the store. Names sort in the order of the history."""

    position: int  # At its end.
    until: int  # Its last commit.

    def __str__(self) -> str:
        return f"{self.position:020}-{self.until}"


class Route(NamedTuple):
    """The segments that lead from a backup to a moment, in order."""

    history: GtidSet  # Reaches the moment, or beyond.
    segments: list[tuple[Name, Segment]]


def micros(moment: datetime) -> int:
    """Convert a moment to microseconds since 1970."""
    return (moment - _ORIGIN) // timedelta(microseconds=1)


def text(time: int, round_up: bool = False) -> str:
    """Format microseconds since 1970 as a time, to the second."""
    if round_up:
        time += 999_999
    return times.text(_ORIGIN + timedelta(microseconds=time))


def point(manifest: Manifest) -> Point:
    """Return where a backup stands in the history."""
    return msgspec.convert(manifest.shares[0].details, Point)


def earliest(head: Head, backups: Sequence[Manifest]) -> str:
    """Return the first moment that can be restored: that of the first backup with no gap after it."""
    missing = GtidSet.parse(head.missing)
    history = GtidSet.parse(head.gtids)
    usable = [
        position.time
        for position in map(point, backups)
        if missing <= GtidSet.parse(position.before) and GtidSet.parse(position.after) <= history
    ]
    first = text(min(usable), round_up=True) if usable else ""
    return first if first <= text(head.until) else ""


class Archive:
    """One cluster's binlog archive in a repository: a head, an index of segments, and their files."""

    def __init__(self, repository: Repository) -> None:
        self._repository = repository
        self.bucket = repository.bucket
        self._root = f"{repository.root}/binlogs"
        self.head_key = f"{self._root}/head.json"

    def folder(self, name: Name) -> str:
        return f"{self._root}/segments/{name}"

    async def head(self) -> Head | None:
        return await self._repository.read(self.head_key, Head)

    async def sound_head(self) -> Head | None:
        """Return the head, or None if there is no archive. Raise Damaged if there are segments and no head."""
        begun = await self.names()
        if not (head := await self.head()) and begun:
            raise Damaged(f"{self.head_key} is missing from the store.")
        return head

    async def move_head(self, head: Head) -> None:
        await self._repository.write(self.head_key, head)

    async def add(self, name: Name, segment: Segment) -> None:
        """Put a segment in the index. Its file must be uploaded first."""
        await self._repository.write(self.index_key(name), segment)

    def index_key(self, name: Name) -> str:
        return f"{self._root}/index/{name}.json"

    async def names(self) -> list[Name]:
        """List the segments in the index."""
        return _names(await self.bucket.children(f"{self._root}/index"))

    async def prune(self, backups: Sequence[Manifest]) -> None:
        """Delete the segments that lie before every one of these backups."""
        if not backups:
            return
        position = min(GtidSet.parse(point(backup).before).count() for backup in backups)
        time = min(point(backup).time for backup in backups)

        async def remove(name: Name) -> None:
            folder = self.folder(name)
            files = (f"{folder}/{file}" for file in await self.bucket.files(folder))
            await self.bucket.delete([self.index_key(name), *files])

        found = _names(await self.bucket.children(f"{self._root}/segments"))
        await pieces.run_concurrently(
            (name for name in found if name.position <= position and name.until < time), remove
        )

    async def moment(self, goal: str, latest: Manifest) -> int | None:
        """Return the moment to go on to for a `Restore.goal`, or None if there is nothing to replay."""
        if goal != LATEST:
            return micros(times.parse(goal)) if goal else None
        head, backup = await self.sound_head(), point(latest)
        if head and head.until > backup.time and GtidSet.parse(backup.after) <= GtidSet.parse(head.gtids):
            return head.until
        return None

    async def choose(self, backups: Sequence[Manifest], time: int) -> Manifest:
        """Return the latest backup from which the moment can be restored. `backups` come newest first."""
        head = await self._head_reaching(time)
        history = await self._history(head, await self.names(), time)
        for backup in backups:
            if point(backup).time <= time and GtidSet.parse(point(backup).after) <= history:
                await self.route(GtidSet.parse(point(backup).before), time)
                return backup
        window = f"from {first} to {text(head.until)}" if (first := earliest(head, backups)) else "empty"
        raise Refusal(f"No backup is from before {text(time)}: the window that can be restored is {window}.")

    async def route(self, held: GtidSet, time: int) -> Route:
        """Return the segments that bring a server that has `held` to the moment. Refuse if there is a gap."""
        names = await self.names()
        history = await self._history(await self._head_reaching(time), names, time)
        found: list[tuple[Name, Segment]] = []

        async def read(name: Name) -> None:
            found.append((name, await self.segment(name)))

        await pieces.run_concurrently(
            (name for name in names if held.count() < name.position <= history.count()), read
        )
        needed = []
        for name, segment in sorted(
            found, key=lambda pair: (GtidSet.parse(pair[1].previous).count(), pair[0])
        ):
            # After a forced recovery, the archive also has transactions that the history went on without.
            if new := (GtidSet.parse(segment.gtids) & history) - held:
                _require_no_gap(GtidSet.parse(segment.previous), held, time)
                needed.append((name, segment))
                held |= new
        _require_no_gap(history, held, time)
        return Route(history, needed)

    async def _head_reaching(self, time: int) -> Head:
        """Return the head, or refuse if the archive does not reach the moment."""
        if not (head := await self.sound_head()):
            raise Refusal(
                f"The store {self.bucket.name} has no binlog archive of this cluster: leave out time."
            )
        if time > head.until:
            raise Refusal(
                f"{text(time)} is after the window that can be restored, which ends at {text(head.until)}."
            )
        return head

    async def _history(self, head: Head, names: Sequence[Name], time: int) -> GtidSet:
        """Return the history up to the end of the segment that holds the moment."""
        later = min((name for name in names if name.until > time), key=lambda name: name.until, default=None)
        if not later:
            return GtidSet.parse(head.gtids)
        segment = await self.segment(later)
        return GtidSet.parse(segment.previous) | GtidSet.parse(segment.gtids)

    async def segment(self, name: Name) -> Segment:
        if found := await self._repository.read(key := self.index_key(name), Segment):
            return found
        raise Damaged(f"{key} is missing from the store.")


def _names(children: Sequence[str]) -> list[Name]:
    found = (re.fullmatch(r"([0-9]{20})-([0-9]+)(\.json)?", child) for child in children)
    return [Name(int(match[1]), int(match[2])) for match in found if match]


def _require_no_gap(needed: GtidSet, held: GtidSet, time: int) -> None:
    if gap := needed - held:
        raise Refusal(
            f"The binlog archive has a gap between the backup and {text(time)}: "
            f"it lacks {gap.count()} transaction(s), {str(gap)[:200]}. "
            "Restore a time before the gap, or the backup alone, with neither time nor orCreate."
        )
