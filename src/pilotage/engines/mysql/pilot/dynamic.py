"""Changing the settings of a running mysqld."""

import logging
import re

from pilotage.engines.mysql.orders import Settings
from pilotage.engines.mysql.pilot import sql
from pilotage.engines.mysql.settings import number, variable

log = logging.getLogger(__name__)


async def apply(session: sql.Session, effective: Settings, wanted: Settings) -> tuple[str, ...]:
    """Set what can be set on a running server, and return the rest."""
    static = []
    for name in sorted(effective.keys() | wanted.keys(), key=lambda name: (name in wanted, name)):
        if effective.get(name) == wanted.get(name):
            continue
        value = _literal(",".join(wanted[name])) if name in wanted else "DEFAULT"
        try:
            await session.run(
                f"SET GLOBAL {'.'.join(map(sql.identifier, variable(name).split('.')))}={value}"
            )
        except sql.Error as error:
            if 2000 <= sql.code(error) < 3000:
                raise
            static.append(name)
            continue
        log.info("Set %s with no restart", name)
        if name in wanted:
            effective[name] = wanted[name]
        else:
            del effective[name]
    return tuple(static)


def _literal(value: str) -> str:
    """An option file takes `64M` and does not quote numbers; SET does neither."""
    if (size := number(value)) is not None:
        return str(size)
    return value if re.fullmatch(r"-?[0-9]+(\.[0-9]+)?(e-?[0-9]+)?", value) else sql.text(value)
