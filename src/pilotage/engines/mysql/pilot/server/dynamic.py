"""Changing the settings of a running mysqld."""

import logging
import re
from collections.abc import Sequence

from pymysql.constants import ER

from pilotage.engines.mysql import equivalence
from pilotage.engines.mysql.orders import Settings
from pilotage.engines.mysql.pilot.clients import access
from pilotage.engines.mysql.pilot.server import sql
from pilotage.engines.mysql.settings import number, variable

log = logging.getLogger(__name__)


async def apply(session: sql.Session, effective: Settings, wanted: Settings) -> tuple[str, ...]:
    """Set what can be set on a running server, and return the rest."""
    wanted = equivalence.as_given(wanted, effective)
    names = sorted(effective.keys() | wanted.keys(), key=lambda name: (name in wanted, name))
    for _ in range(2):  # One can be bounded by another that comes later, as innodb_io_capacity is.
        for name in names:
            if effective.get(name) == wanted.get(name) or not await _set(session, name, wanted.get(name)):
                continue
            log.info("Set %s with no restart", name)
            if name in wanted:
                effective[name] = wanted[name]
            else:
                del effective[name]
    return tuple(name for name in names if effective.get(name) != wanted.get(name))


async def _set(session: sql.Session, name: str, values: Sequence[str] | None) -> bool:
    """Set one variable, and return whether that took effect. InnoDB declines some values with only a warning."""
    value = "DEFAULT" if values is None else _literal(",".join(values))
    if variable(name) == "init_connect":
        value = access.behind_any_gate(sql.text(",".join(values or ())))
    try:
        await session.run(f"SET GLOBAL {'.'.join(map(sql.identifier, variable(name).split('.')))}={value}")
    except sql.Error as error:
        if 2000 <= sql.code(error) < 3000:
            raise
        return False
    return all(code != ER.WRONG_ARGUMENTS for _, code, _ in await session.run("SHOW WARNINGS"))


def _literal(value: str) -> str:
    """Convert an option's value for SET, which takes no suffix such as `64M`, and no number in quotes."""
    if (size := number(value)) is not None:
        return str(size)
    return value if re.fullmatch(r"-?[0-9]+(\.[0-9]+)?(e-?[0-9]+)?", value) else sql.text(value)
