"""What `pilotage restore --only` and the copier in the pod send each other, over the streams of `kubectl exec`.

The request is one line of JSON, on stdin since it holds a password. The end of stdin tells the copier to stop.
Reports come back, as one JSON object on each line.
"""

import msgspec

from pilotage.engines.mysql.partial.selection import Selection


class Request(msgspec.Struct, frozen=True):
    """What to copy, and how to reach the target's primary."""

    selections: list[Selection]
    staging: str  # A new database of the target, which holds the tables until they are whole.
    secret: dict[str, str]  # The `data` of the target's admin Secret.


class Table(msgspec.Struct, frozen=True):
    """A table that is in its place in the target."""

    database: str
    name: str
    rows: int
    undelete: str = ""  # The statement that gives the original table the rows that it lacks.


class Report(msgspec.Struct):
    """The copier's progress, and at the end its result."""

    progress: str = ""
    tables: list[Table] = []
    notes: list[str] = []
    error: str = ""
    missing: str = ""  # A name that is not in the backup,
    choices: list[str] = []  # and those that are.
    done: bool = False
