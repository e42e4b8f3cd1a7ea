"""Finding out whether a replicated event was enabled at its source.

A replica marks each event that it is sent REPLICA_SIDE_DISABLED, enabled or not. But CREATED and LAST_ALTERED
replicate exactly. So they name a version of an event, and its status can be taken from whoever knows that version:
the primary's record, a member that has it as the user left it, or the statements in a binlog.
"""

import base64
import logging
import re
import unicodedata
from collections.abc import Iterable, Sequence
from pathlib import Path

import msgspec
from msgspec.structs import replace

from pilotage.engines.mysql.pilot.binlog.reader import BinlogError
from pilotage.engines.mysql.pilot.events import event_log
from pilotage.engines.mysql.pilot.events.event_log import DISABLED, Change, Name
from pilotage.engines.mysql.pilot.server import sql
from pilotage.errors import Refusal

log = logging.getLogger(__name__)

FORMAT = 1
LATEST_LOGGED = 3600  # Seconds from a statement's start to its place in a closed binlog, at most.
# The record is a view, since one statement replaces it whatever a replica held. Dumps leave `sys` out.
VIEW = "sys.pilotage_events"
DEFINITION = (
    "SELECT VIEW_DEFINITION FROM information_schema.VIEWS "
    "WHERE TABLE_SCHEMA = 'sys' AND TABLE_NAME = 'pilotage_events'"
)

Version = tuple[str, str, int, int]


class State(msgspec.Struct, frozen=True, order=True):
    """The status of one version of a scheduled event."""

    database: str
    name: str
    created: int
    altered: int
    status: str
    final: bool = True  # It was seen after the second `altered`, so no other change has that time.

    @property
    def version(self) -> Version:
        return self.database, self.name, self.created, self.altered


class _Format(msgspec.Struct):
    format: int


class _Record(_Format):
    events: list[State]


def encode(states: Iterable[State]) -> bytes:
    return msgspec.json.encode(_Record(FORMAT, sorted(states)))


def decode(content: bytes) -> list[State]:
    """Parse a record. What is not a record holds no state, and a later format is refused."""
    try:
        if (found := msgspec.json.decode(content, type=_Format).format) > FORMAT:
            raise Refusal(f"The record of scheduled events has format {found}, which needs a later Pilotage.")
        return msgspec.json.decode(content, type=_Record).events
    except (msgspec.DecodeError, UnicodeError):
        return []


async def read(session: sql.Session) -> list[State]:
    """Read the record from the view's text. To select from it would run a user's code, if one replaced it."""
    rows = await session.run(DEFINITION)
    match = re.search(
        r"'((?:[A-Za-z0-9+/]{4})+(?:[A-Za-z0-9+/]{3}=|[A-Za-z0-9+/]{2}==)?)'", rows[0][0] if rows else ""
    )
    return decode(base64.b64decode(match[1])) if match else []


async def write(session: sql.Session, states: Sequence[State]) -> None:
    """Replace the record, or drop it if there are no states."""
    await session.run(
        f"CREATE OR REPLACE DEFINER='mysql.sys'@localhost SQL SECURITY INVOKER VIEW {VIEW} AS "
        f"SELECT CONVERT(FROM_BASE64('{base64.b64encode(encode(states)).decode()}') USING utf8mb4) AS record"
        if states
        else f"DROP VIEW IF EXISTS {VIEW}"
    )


def merged(states: Iterable[State]) -> dict[Version, State]:
    """Return the final states by version. mysqld disables an event that has finished, so DISABLED is the later."""
    ordered = sorted((state for state in states if state.final), key=lambda state: state.status == DISABLED)
    return {state.version: state for state in ordered}


def from_binlogs(
    binlogs: Sequence[Path], unknown: Iterable[State], earlier: Sequence[State], lower_case: bool
) -> list[State]:
    """Trace events back through these binlogs, given oldest first, and return those whose status is found.

    `earlier` has the states of earlier versions, which a statement that names no status leaves as they were.
    """
    traces = [_Trace(event, earlier, lower_case) for event in unknown]
    for age, path in enumerate(reversed(binlogs)):
        try:
            begun = event_log.begun(path)
            # There may be days of them, so those from long after the last change are not read.
            since = 0 if age < 2 else begun - LATEST_LOGGED
            if reading := [trace for trace in traces if not trace.done and trace.event.altered >= since]:
                changes = event_log.changes(path)
                for trace in reading:
                    trace.undo(changes, begun)
        except (OSError, BinlogError) as error:  # Most likely it was just purged.
            log.warning("Cannot read %s for scheduled events: %s", path.name, error)
            break
    return [replace(trace.event, status=trace.status, final=True) for trace in traces if trace.status]


class _Trace:
    """One event, followed back through its renames to the last statement that gave it a status."""

    def __init__(self, event: State, earlier: Sequence[State], lower_case: bool) -> None:
        self.event = event
        self._lower_case = lower_case
        self.done = False
        versions = (
            state for state in earlier if state.created == event.created and state.altered <= event.altered
        )
        self._earlier = sorted(versions, key=lambda state: (state.altered, state.final), reverse=True)
        self._found = ""
        self._seen = False  # The statement that made this version.
        self._name = self._folded((event.database, event.name))
        self._base = self._latest()

    @property
    def status(self) -> str:
        base = self._base
        return self._found or (
            base.status if base and (self._seen or base.altered == self.event.altered) else ""
        )

    def undo(self, changes: Sequence[Change], begun: int) -> None:
        """Go back through one binlog."""
        for change in reversed(changes):
            base = self._base
            if self._folded(change.after) != self._name or change.time > self.event.altered:
                continue
            if change.unless_exists and change.time != self.event.created:
                continue
            if change.time < self._earliest_unknown():
                self.done = True
                return
            self._seen |= change.time == self.event.altered
            if change.status and self._seen:
                self._found = change.status
                if not change.unless_exists:
                    self.done = True
                    return
            self._name = self._folded(change.before)
            self._base = self._latest() or (base if base and base.altered == change.time else None)
        self.done = self._seen and begun < (self._base.altered if self._base else self.event.created)

    def _earliest_unknown(self) -> int:
        """Return the first second in which there may be a change that the known earlier state does not reflect."""
        if not self._base:
            return self.event.created
        return self._base.altered + 1 if self._base.final else self._base.altered

    def _latest(self) -> State | None:
        matching = (
            state for state in self._earlier if self._folded((state.database, state.name)) == self._name
        )
        return next(matching, None)

    def _folded(self, name: Name) -> Name:
        """Return a name in the form in which it is compared.

        Events' names compare without case or accents.
        """
        letters = (
            letter for letter in unicodedata.normalize("NFD", name[1]) if not unicodedata.combining(letter)
        )
        return name[0].lower() if self._lower_case else name[0], "".join(letters).lower()
