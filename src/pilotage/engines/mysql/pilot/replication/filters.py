"""Leaving out the routines and events of an ignored database, which MySQL's table filters let through.

Its filter on databases would catch them, but it goes by the session's default database, and so also drops
statements on other databases without a word. Instead, such a statement fails here, and is then skipped.
"""

import re

from pilotage.engines.mysql.pilot.server import sql

_FAILURES = """
SELECT APPLYING_TRANSACTION, LAST_ERROR_MESSAGE FROM performance_schema.replication_applier_status_by_worker
WHERE CHANNEL_NAME = 'source' AND LAST_ERROR_NUMBER IN (1049, 1305, 1539)"""  # No such database, routine, event.
_NAME = r'`(?:[^`]|``)+`|"(?:[^"]|"")+"|[\w$]+'
_STATEMENT = re.compile(
    r"' on query\. Default database: '(?P<default>.*?)'\. Query: '\s*(?:CREATE|ALTER|DROP)\s+"
    rf"(?:DEFINER\s*=\s*(?:{_NAME})@(?:{_NAME}|``)\s+)?(?:PROCEDURE|FUNCTION|EVENT)\s+"
    rf"(?:IF\s+(?:NOT\s+)?EXISTS\s+)?(?P<first>{_NAME})(?P<qualified>\s*\.)?",
    re.IGNORECASE,
)
_COMMENT_MARKS = re.compile(r"/\*![0-9]*|/\*.*?\*/|\*/", re.DOTALL)


async def skip_ignored(session: sql.Session, patterns: tuple[str, ...]) -> bool:
    """Commit, as empty, what the stopped applier failed on in ignored databases. Returns whether there was any."""
    gtids = [gtid for gtid, error in await session.run(_FAILURES) if gtid and is_ignored(error, patterns)]
    for gtid in gtids:
        await session.run(f"SET gtid_next={sql.text(gtid)}", "BEGIN", "COMMIT", "SET gtid_next=AUTOMATIC")
    return bool(gtids)


def is_ignored(error: str, patterns: tuple[str, ...]) -> bool:
    """Whether an applier's error is about a routine or an event in a database that is ignored as a whole."""
    match = _STATEMENT.search(_COMMENT_MARKS.sub(" ", error))
    if not match:
        return False
    database = _unquoted(match["first"]) if match["qualified"] else match["default"]
    return any(_is_like(database, pattern[:-2]) for pattern in patterns if pattern.endswith(".%"))


def _unquoted(name: str) -> str:
    return name[1:-1].replace(name[0] * 2, name[0]) if name[0] in '`"' else name


def _is_like(name: str, pattern: str) -> bool:
    parts = (".*" if part == "%" else re.escape(part[-1]) for part in re.findall(r"\\?.", pattern))
    return re.fullmatch("".join(parts), name) is not None
