"""Which databases and tables `--only` names, and where they go."""

import re
from collections.abc import Sequence

import msgspec

from pilotage.engines.mysql.dump.rules import SYSTEM_SCHEMAS
from pilotage.errors import Refusal

SUFFIX = "_restored"
_LONGEST_NAME = 64
_NAME = r"`(?:[^`]|``)+`|[^`.]+"


class Selection(msgspec.Struct, frozen=True):
    """What is restored of one database, and the database that it goes into. No `tables` means all of it."""

    database: str
    tables: tuple[str, ...]
    into: str

    @property
    def in_place(self) -> bool:
        """Whether it comes back under its own name, and so with its foreign keys and stored objects."""
        return self.into == self.database


def parse(only: Sequence[str], into: str | None) -> list[Selection]:
    """Turn the values of `--only` and `--into` into one Selection for each database."""
    tables: dict[str, list[str]] = {}
    for text in only:
        if not (match := re.fullmatch(rf"({_NAME})(?:\.({_NAME}))?", text)):
            raise Refusal(f"{text!r} is not DB or DB.TABLE. Put a name that has a dot between backticks.")
        database, table = (_unquoted(name or "") for name in match.groups())
        tables.setdefault(database, []).append(table)
    if into is not None and len(tables) > 1:
        raise Refusal("--into names one database, and --only names several: restore each by itself.")
    found = [
        Selection(
            database,
            tuple(dict.fromkeys(names)) if all(names) else (),
            database + SUFFIX if into is None else _unquoted(into),
        )
        for database, names in tables.items()
    ]
    for selection in found:
        _check(selection)
    return found


def _unquoted(name: str) -> str:
    return name[1:-1].replace("``", "`") if re.fullmatch("`.+`", name, re.DOTALL) else name


def _check(selection: Selection) -> None:
    for database in (selection.database, selection.into):
        if database.lower() in SYSTEM_SCHEMAS:
            raise Refusal(
                f"{database} is one of the server's own databases: restore a whole cluster instead."
            )
    for name in (selection.database, *selection.tables, selection.into):
        if not re.fullmatch(rf"[\x01-\ud7ff\ue000-\uffff]{{1,{_LONGEST_NAME}}}(?<! )", name):
            advice = ": give another with --into" if name == selection.database + SUFFIX else ""
            raise Refusal(f"MySQL allows no name such as {name!r}{advice}.")
