"""What becomes of each statement of a dump: most run as they are, and a few are changed, left out or refused.

Patterns are matched against a statement's outline, so they never see a row's text, a comment or a quoted name.
They are anchored at its start, so they never reach into a routine's body.
"""

import re
from dataclasses import dataclass, field
from typing import NamedTuple

from pymysql.charset import charset_by_name

from pilotage.engines.mysql.dump.statements import Dialect, LineError, Statement, outline
from pilotage.engines.mysql.gtid import GtidSet

SYSTEM_SCHEMAS = ("mysql", "sys", "information_schema", "performance_schema")
# MySQL 8.0 removed these. A dump lists the parts of a combined mode beside it, so its meaning stays.
_REMOVED_MODES = (
    b"NO_AUTO_CREATE_USER NO_FIELD_OPTIONS NO_KEY_OPTIONS NO_TABLE_OPTIONS DB2 MAXDB MSSQL MYSQL323 MYSQL40 "
    b"ORACLE POSTGRESQL"
).split()
_RESERVED = re.compile(r"root@localhost|admin@%|mysql\.\w+@localhost|pilotage_.*")
_HEAD = 1024  # Of an INSERT, only this much is outlined.


_IDENTIFIER = r"""(?:(?:`[^`]*`)+|(?:"[^"]*")+|(?:'[^']*')+|[\w$\x80-\xff]+)"""
_TARGET = r"(?:IF\s+(?:NOT\s+)?EXISTS\s*)?(?:(?P<schema><id>)\s*\.\s*)?(?P<name><id>)"


def _pattern(text: str) -> re.Pattern[bytes]:
    """Compile a pattern in which <id> is an identifier, and <target> an object's name with its schema."""
    return re.compile(
        text.replace("<target>", _TARGET).replace("<id>", _IDENTIFIER).encode(), re.I | re.S | re.X
    )


_INSERT = _pattern(
    r"\s*(?:INSERT|REPLACE)\b\s*(?:(?:LOW_PRIORITY|DELAYED|HIGH_PRIORITY|IGNORE|INTO)\b\s*)*<target>"
)
_SET = _pattern(r"\s*SET\b")
_ASSIGNMENT = _pattern(
    r"""\s*(?:(?P<scope>GLOBAL|PERSIST|PERSIST_ONLY|SESSION|LOCAL)\s+|@@(?:\w+\.)?)?
    (?P<variable>@?<id>)\s*:?=(?P<value>.*)"""
)
_USE = _pattern(r"\s*USE\b\s*(?P<schema><id>)")
_DATABASE = _pattern(
    r"""\s*(?P<verb>CREATE|DROP|ALTER)\s+(?:DATABASE|SCHEMA)\b\s*(?:IF\s+(?:NOT\s+)?EXISTS\s*)?
    (?!(?:DEFAULT|CHARACTER|CHARSET|COLLATE|ENCRYPTION|READ)\b)(?P<schema><id>)"""
)
_OBJECT = _pattern(
    r"""\s*(?P<verb>CREATE|ALTER|DROP|RENAME|LOCK|ANALYZE)\s+(?:OR\s+REPLACE\s+)?(?:ALGORITHM\s*=\s*\w+\s+)?
    (?:DEFINER\s*=\s*(?P<definer>CURRENT_USER(?:\s*\(\s*\))?|(?P<user><id>)(?:\s*@\s*(?P<host>[\w.%-]+|<id>))?)\s*)?
    (?:SQL\s+SECURITY\s+\w+\s+)?(?:TEMPORARY\s+)?
    (?P<kind>TABLE|VIEW|TRIGGER|PROCEDURE|FUNCTION|EVENT)S?\b\s*<target>"""
)
_CHANGE_ROWS = _pattern(
    r"\s*(?:UPDATE|DELETE|TRUNCATE)\b\s*(?:(?:LOW_PRIORITY|QUICK|IGNORE|FROM|TABLE)\b\s*)*<target>"
)
_CHANGE_ACCOUNT = _pattern(
    r"""\s*(?:(?:CREATE|ALTER|DROP)\s+USER\b\s*(?:IF\s+(?:NOT\s+)?EXISTS\s*)?|GRANT\b.*?\bTO\b\s*)
    (?P<user><id>)(?:\s*@\s*(?P<host>[\w.%-]+|<id>))?(?P<rest>.*)"""
)
_QUALIFIER = _pattern(r"(?P<schema><id>)\s*\.")
_REPLICATION = _pattern(
    r"\s*(?:CHANGE\s+(?:MASTER|REPLICATION)|(?:START|STOP|RESET)\s+(?:ALL\s+)?(?:SLAVE|REPLICA)S?)\b"
)
_FLUSH = _pattern(r"\s*FLUSH\s+(?:(?:LOCAL|NO_WRITE_TO_BINLOG)\s+)?(?:PRIVILEGES|(?:\w+\s+)?LOGS)\s*$")
_PLAIN_ENGINE = _pattern(r"\bENGINE\b\s*=?\s*(MyISAM|Aria|CSV|MEMORY|HEAP|ARCHIVE)\b")
_ROWLESS_ENGINE = _pattern(r"\bENGINE\b\s*=?\s*(BLACKHOLE|FEDERATED|MRG_MyISAM|MERGE)\b")
_FOREIGN_OPTION = _pattern(
    r"\b(?:ROW_FORMAT\s*=\s*(?:FIXED|PAGE)|(?:PAGE_CHECKSUM|TRANSACTIONAL)\s*=\s*[01])\b"
)
_INVOKER = _pattern(r"\bSQL\s+SECURITY\s+INVOKER\b")
_CHARSET = _pattern(r"\s*CHARACTER\s+SET\b")
_EXECUTE = _pattern(r"\s*EXECUTE\b")
_DISABLED = _pattern(r"(?:(?!\bDO\b).)*\bDISABLE\b(?!\s+ON\b)")


class Account(NamedTuple):
    """A MySQL account, as a dump names it."""

    user: str
    host: str

    def __str__(self) -> str:
        return f"{self.user}@{self.host}"


class Stored(NamedTuple):
    """A view, trigger, routine or event that a statement defines."""

    kind: str
    schema: str
    name: str
    definer: Account | None
    definer_span: tuple[int, int]
    user_span: tuple[int, int]
    as_invoker: bool  # It runs with its caller's privileges.
    scheduled: bool  # An event that is not disabled.

    def __str__(self) -> str:
        return f"{self.kind} {self.schema}.{self.name}"


class Step(NamedTuple):
    """What to send for one statement. With no text, it is left out."""

    text: bytes = b""
    inserts: bool = False
    changes_dialect: bool = False  # It may set sql_mode or the character set.
    stored: Stored | None = None
    gtids: GtidSet | None = None


@dataclass
class Notes:
    """What was not loaded as it stood: each remark once, with what it applies to."""

    _subjects: dict[str, dict[str, None]] = field(default_factory=dict)

    def add(self, remark: str, subject: str = "") -> None:
        subjects = self._subjects.setdefault(remark, {})
        if subject:
            subjects[subject if len(subjects) < 20 or subject in subjects else "and more"] = None

    def sentences(self) -> list[str]:
        return [
            f"{remark}: {', '.join(subjects)}." if subjects else f"{remark}."
            for remark, subjects in self._subjects.items()
        ]


class Rules:
    """Judges the statements of one file, in order. With `database`, the file may select no other."""

    def __init__(self, database: str, notes: Notes) -> None:
        self._only = self._current = database
        self._notes = notes

    def apply(self, statement: Statement, dialect: Dialect) -> Step:
        """Return what to send for a statement. Raise LineError if it is refused."""
        text = statement.text
        code = _Code(statement, dialect, _HEAD)
        if match := _INSERT.match(code.outline):
            return Step() if self._is_system(code, match) else Step(text, inserts=True)
        if len(text) > _HEAD:
            code = _Code(statement, dialect, len(text))
        if match := _SET.match(code.outline):
            return _set(code, match.end())
        if match := _USE.match(code.outline):
            return self._use(code, match)
        if match := _DATABASE.match(code.outline):
            return self._database(code, match)
        if match := _OBJECT.match(code.outline):
            return Step() if self._is_system(code, match) else self._object(code, match)
        if (match := _CHANGE_ROWS.match(code.outline)) and self._is_system(code, match):
            return Step()
        if (match := _CHANGE_ACCOUNT.match(code.outline)) and self._is_reserved(code, match):
            return Step()
        if _REPLICATION.match(code.outline):
            self._notes.add("Replication statements were left out: a cluster follows a server by replicaOf")
            return Step()
        if _FLUSH.match(code.outline) or not code.outline.strip():
            return Step()
        return Step(text, changes_dialect=bool(_EXECUTE.match(code.outline)))

    def _is_system(self, code: "_Code", match: re.Match[bytes]) -> bool:
        """Whether the matched object is in one of the server's own schemas."""
        schema = code.name(match, "schema") or self._current
        if schema == "mysql":
            self._notes.add(
                "The schema mysql was left out, and with it the source's accounts: list them in users"
            )
        return schema in SYSTEM_SCHEMAS

    def _is_reserved(self, code: "_Code", match: re.Match[bytes]) -> bool:
        """Whether it changes an account that the cluster needs, as a dump with --users does."""
        account = str(code.account(match))
        if not _RESERVED.fullmatch(account):
            return False
        if b"," in match["rest"]:
            raise LineError(code.line, f"an import does not change {account}: take it out of this statement.")
        self._notes.add("Changes to the cluster's own accounts were left out", account)
        return True

    def _use(self, code: "_Code", match: re.Match[bytes]) -> Step:
        self._current = self._allowed_schema(code, match)
        # Nothing can be written there, whereas staying in the last database would send statements to it.
        return Step(b"USE information_schema" if self._current in SYSTEM_SCHEMAS else code.text)

    def _database(self, code: "_Code", match: re.Match[bytes]) -> Step:
        if self._is_system(code, match):
            return Step()
        if self._only and match["verb"].upper() == b"ALTER" and _CHARSET.match(code.outline, match.end()):
            # Around a routine, even a dump that selects no database names the one that it came from.
            return Step(_replaced(code.text, [(match.span("schema"), b"")]))
        self._allowed_schema(code, match)
        return Step(code.text)

    def _allowed_schema(self, code: "_Code", match: re.Match[bytes]) -> str:
        """Return the matched database, unless --database rules it out."""
        schema = code.name(match, "schema")
        if self._only and schema not in (self._only, *SYSTEM_SCHEMAS):
            raise LineError(
                code.line,
                f"the file goes into the database {schema}, not {self._only}: "
                "leave out --database, or dump without --databases.",
            )
        return schema

    def _object(self, code: "_Code", match: re.Match[bytes]) -> Step:
        verb = match["verb"].decode().upper()
        kind = match["kind"].decode().lower()
        schema = code.name(match, "schema") or self._current
        name = code.name(match, "name")
        if verb in ("DROP", "RENAME"):
            if any(
                code.name(other, "schema") in SYSTEM_SCHEMAS for other in _QUALIFIER.finditer(code.outline)
            ):
                raise LineError(code.line, "an import does not change the server's own schemas.")
        elif kind == "table":
            return Step(self._convert_to_innodb(code, f"{schema}.{name}"))
        else:
            definer = code.account(match) if match["user"] else None
            scheduled = (verb, kind) == ("CREATE", "event") and not _DISABLED.match(code.outline)
            spans = (match.span("definer"), match.span("user"))
            as_invoker = bool(_INVOKER.search(code.outline))
            return Step(code.text, stored=Stored(kind, schema, name, definer, *spans, as_invoker, scheduled))
        return Step(code.text)

    def _convert_to_innodb(self, code: "_Code", table: str) -> bytes:
        # Under a dump's sql_mode the server would make an empty InnoDB table of these, with only a warning.
        if match := _ROWLESS_ENGINE.search(code.outline):
            raise LineError(
                code.line,
                f"{table} has the engine {match[1].decode()}, which keeps no rows of its own and is not "
                "available: dump with --ignore-table.",
            )
        engines = list(_PLAIN_ENGINE.finditer(code.outline))
        if not engines:
            return code.text
        self._notes.add(f"InnoDB replaces {engines[0][1].decode()}, which is not crash-safe, in", table)
        changes = [(engine.span(1), b"InnoDB") for engine in engines]
        changes += [(option.span(), b"") for option in _FOREIGN_OPTION.finditer(code.outline)]
        return _replaced(code.text, changes)


class _Code:
    """A statement beside the outline of its first `length` bytes."""

    def __init__(self, statement: Statement, dialect: Dialect, length: int) -> None:
        self.line, self.text = statement
        self.outline = outline(self.text[:length], dialect)
        self._charset = dialect.charset

    def account(self, match: re.Match[bytes]) -> Account:
        return Account(self.name(match, "user"), self.name(match, "host").lower() or "%")

    def name(self, match: re.Match[bytes], group: str) -> str:
        """The name that a group matched, without its quotes. Empty if it matched nothing."""
        raw = self.text[slice(*match.span(group))]
        try:
            name = raw.decode(charset_by_name(self._charset).encoding, "replace")
        except LookupError:  # Such as binary, for which the server reads names as UTF-8.
            name = raw.decode(errors="replace")
        return name[1:-1].replace(name[0] * 2, name[0]) if name.startswith(("`", '"', "'")) else name


def as_current_user(text: bytes, stored: Stored) -> bytes:
    """Return the statement with CURRENT_USER as its definer."""
    return _replaced(text, [(stored.definer_span, b"CURRENT_USER ")])


def at_any_host(text: bytes, stored: Stored) -> bytes:
    """Return the statement with `%` as its definer's host."""
    return _replaced(text, [((stored.user_span[1], stored.definer_span[1]), b"@`%`")])


def _set(code: _Code, start: int) -> Step:
    """Take out what would bypass the binlog or change the whole server, and keep the other assignments."""
    spans = _assignments(code.outline, start)
    changes: list[tuple[tuple[int, int], bytes]] = []
    kept = 0
    for begin, end in spans:
        match = _ASSIGNMENT.match(code.outline, begin, end)
        variable = code.name(match, "variable").lower() if match else ""
        if match and variable == "gtid_purged":
            if len(spans) > 1:
                raise LineError(code.line, "GTID_PURGED must be set by a statement of its own.")
            return Step(gtids=_gtids(code, match))
        if variable == "innodb_stats_auto_recalc" and len(spans) == 1:  # For the schema mysql's sake.
            return Step()
        if variable in ("sql_log_bin", "@mysqldump_temp_log_bin"):
            # Another assignment takes its place, so that commas and versioned comments stay as they are.
            assert match
            marks = re.findall(rb"/\*![0-9]*|\*/", code.text[match.start("variable") : end])
            first = end - len(code.outline[begin:end].lstrip())
            changes.append(((first, end), b" ".join([b"@pilotage_unused=0", *marks])))
            continue
        kept += 1
        if match and variable == "sql_mode":
            for begin, end in _strings(code, match):
                modes = code.text[begin:end].split(b",")
                known = [mode for mode in modes if mode.strip().upper() not in _REMOVED_MODES]
                changes.append(((begin, end), b",".join(known)))
    return Step(_replaced(code.text, changes), changes_dialect=True) if kept else Step()


def _assignments(code: bytes, start: int) -> list[tuple[int, int]]:
    """Return the span of each assignment in the outline of a SET."""
    spans = []
    depth = 0
    for mark in re.compile(rb"[(),]").finditer(code, start):
        depth += {b"(": 1, b")": -1}.get(mark[0], 0)
        if mark[0] == b"," and not depth:
            spans.append((start, mark.start()))
            start = mark.end()
    return [*spans, (start, len(code))]


def _strings(code: _Code, assignment: re.Match[bytes]) -> list[tuple[int, int]]:
    """Return the spans of the contents of the value's strings, if it consists of nothing else."""
    if assignment["value"].strip(b"'\"? \t\r\n"):
        return []
    found = re.compile(rb"(['\"])(\?*)\1").finditer(code.outline, *assignment.span("value"))
    return [string.span(2) for string in found]


def _gtids(code: _Code, assignment: re.Match[bytes]) -> GtidSet:
    strings = _strings(code, assignment)
    if not strings:
        raise LineError(code.line, "GTID_PURGED must be set to a string.")
    text = b"".join(code.text[begin:end] for begin, end in strings).decode(errors="replace")
    try:
        return GtidSet.parse(text.replace("\\n", "").strip().removeprefix("+"))
    except ValueError as error:
        raise LineError(code.line, f"{error}.") from None


def _replaced(text: bytes, changes: list[tuple[tuple[int, int], bytes]]) -> bytes:
    for (begin, end), new in sorted(changes, reverse=True):
        text = text[:begin] + new + text[end:]
    return text
