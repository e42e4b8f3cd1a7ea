"""Making sure that imported views, triggers, routines and events can be used.

Each runs with its definer's privileges. mysqld accepts a definer that is missing or has none, and then fails
at the object's first use. The queries here use sessions of their own, since the dump's may hold table locks.
"""

import pymysql

from pilotage.engines.mysql.dump import rules
from pilotage.engines.mysql.dump.rules import Account, Notes, Stored
from pilotage.engines.mysql.dump.sessions import Connect, Connection, ask, code, describe, execute, identifier
from pilotage.engines.mysql.dump.statements import LineError

NEEDS_PRIVILEGE = 1227
_GONE = (1049, 1146)  # A later statement dropped the view or its database.
_HAS_PRIVILEGES = """
SELECT 1 FROM mysql.user account WHERE User = %s AND Host = %s AND (
  'Y' IN (Select_priv, Insert_priv, Update_priv, Delete_priv, Execute_priv, Trigger_priv, Event_priv)
  OR (User, Host) IN (SELECT User, Host FROM mysql.db WHERE %s LIKE Db)
  OR (User, Host) IN (SELECT User, Host FROM mysql.tables_priv WHERE Db = %s)
  OR (User, Host) IN (SELECT User, Host FROM mysql.procs_priv WHERE Db = %s)
  OR EXISTS (SELECT 1 FROM mysql.default_roles roles WHERE roles.USER = account.User AND roles.HOST = account.Host)
)"""


class Definers:
    """Chooses a definer for each imported object, and checks at the end that every object can be used."""

    def __init__(self, connect: Connect) -> None:
        self._connect = connect
        self._found: dict[tuple[Account, str], Account] = {}
        self._defined: dict[tuple[str, str, str], tuple[int, Stored]] = {}

    def choose(self, definer: Account, schema: str) -> Account | None:
        """Return the account itself if it exists, or else the same user at any host if that has privileges there."""
        if (definer, schema) not in self._found:
            anywhere = Account(definer.user, "%")
            with self._connect() as connection:
                if ask(connection, "SELECT 1 FROM mysql.user WHERE User = %s AND Host = %s", *definer):
                    self._found[definer, schema] = definer
                elif _has_privileges(connection, anywhere, schema):
                    self._found[definer, schema] = anywhere
        return self._found.get((definer, schema))

    def define(self, connection: Connection, text: bytes, stored: Stored, notes: Notes) -> Stored:
        """Create the object under a definer that works here, and return it as it was created."""
        wanted = stored.definer
        if not wanted:
            execute(connection, text)
            return stored
        if chosen := self.choose(wanted, stored.schema):
            try:
                execute(connection, text if chosen == wanted else rules.at_any_host(text, stored))
            except pymysql.MySQLError as error:
                if code(error) != NEEDS_PRIVILEGE:  # The account is one of the server's own.
                    raise
            else:
                if chosen != wanted:
                    notes.add(f"{chosen} replaces the definer {wanted}, which is not here, of", str(stored))
                return stored._replace(definer=chosen)
        execute(connection, rules.as_current_user(text, stored))
        why = "is reserved" if chosen else "is not here"
        notes.add(f"admin replaces the definer {wanted}, which {why}, of", str(stored))
        return stored._replace(definer=None)

    def remember(self, line: int, stored: Stored) -> None:
        """Note an object that was created, for `verify`."""
        self._defined[stored.kind, stored.schema, stored.name] = line, stored

    def verify(self) -> None:
        """Refuse the first object that cannot be used. It runs last, since a file may grant privileges late."""
        with self._connect() as connection:
            for line, stored in self._defined.values():
                if problem := _problem(connection, stored):
                    raise LineError(line, f"the file is loaded, but the {stored} cannot be used: {problem}")


def _problem(connection: Connection, stored: Stored) -> str:
    if stored.kind == "view":
        try:
            ask(connection, f"SELECT 1 FROM {identifier(stored.schema)}.{identifier(stored.name)} LIMIT 0")
        except pymysql.MySQLError as error:
            if code(error) not in _GONE:
                advice = f" Does its definer {stored.definer} have the privileges?" if stored.definer else ""
                return describe(error) + advice
    elif (
        stored.definer
        and not stored.as_invoker
        and not _has_privileges(connection, stored.definer, stored.schema)
    ):
        return f"its definer {stored.definer} has no privilege on {stored.schema}. Grant it what it needs."
    return ""


def _has_privileges(connection: Connection, account: Account, schema: str) -> bool:
    return bool(ask(connection, _HAS_PRIVILEGES, *account, schema, schema, schema))
