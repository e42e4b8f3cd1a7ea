"""Noticing that the accounts of the pilot or the replicas were dropped or changed.

Open sessions go on working, so the damage would otherwise show only at the next failover.
"""

from pymysql.constants import ER

from pilotage.engines.mysql.pilot.server import sql
from pilotage.pilot.wakeup import Wakeup

PERIOD = 2.0  # The fewest seconds between two looks.
_ACCOUNT_LOCKED = 3118
_PLUGIN_NOT_LOADED = (
    1524  # For an unknown user, mysqld picks a plugin at random, and may pick one that is off.
)
_REFUSALS = (ER.ACCESS_DENIED_ERROR, ER.TABLEACCESS_DENIED_ERROR, _ACCOUNT_LOCKED, _PLUGIN_NOT_LOADED)
# The primary locks a replica's account on purpose, to shut it out.
_STATE = f"""
SELECT User, Host, authentication_string, password_expired, Select_priv, Super_priv, Repl_slave_priv,
  User = '{sql.PILOT}' AND account_locked = 'Y',
  (SELECT COUNT(*) FROM mysql.global_grants dynamic WHERE dynamic.USER = account.User)
FROM mysql.user account WHERE User = '{sql.PILOT}' OR User LIKE 'pilotage\\_replica\\__'"""

State = set[tuple[object, ...]]


async def read(session: sql.Session) -> State:
    """Return the present state of Pilotage's own accounts, for `wait_for_damage` to compare with."""
    return set(await session.run(_STATE))


async def wait_for_damage(session: sql.Session, made: State, due: Wakeup) -> str:
    """Return what has happened, once an account differs from how the server's start made it.

    The first look comes at once, so that the session is open before anything can drop its account.
    Each further one waits for `due`.
    """
    while True:
        try:
            if changed := made - await read(session):
                return f"the account {min(str(row[0]) for row in changed)} was dropped or changed"
        except sql.Error as error:
            if sql.code(error) in _REFUSALS:
                return f"mysqld refuses the account {sql.PILOT}"
            await due.wait(PERIOD)
        else:
            await due.wait()
