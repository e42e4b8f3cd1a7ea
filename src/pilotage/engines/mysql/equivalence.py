"""Which spellings of an option are surely the same to mysqld.

That depends on the option's type, so only options whose type is known are compared by more than their text.
"""

import re

from pilotage.api import units
from pilotage.engines.mysql.orders import Settings
from pilotage.engines.mysql.settings import SWITCHES, variable

_SIZE = re.compile(r"\w+_size|innodb_redo_log_capacity|max_allowed_packet|thread_stack|temptable_max_\w+")
_SWITCH = re.compile(
    r"innodb_(dedicated_server|use_native_aio|numa_interleave|rollback_on_timeout|file_per_table"
    r"|buffer_pool_load_at_startup|validate_tablespace_paths)|performance_schema_consumer_\w+"
    r"|large_pages|slow_query_log|general_log|local_infile"
)
_BYTES = {"": 1} | {
    spelled: 1024**power for power, unit in enumerate("KMG", 1) for spelled in (unit, unit.lower())
}


def as_given(wanted: Settings, given: Settings) -> Settings:
    """Return the `wanted` settings, with the `given` spelling of every value that means the same."""
    return {
        name: given[name]
        if name in given and _meaning(name, given[name]) == _meaning(name, values)
        else values
        for name, values in wanted.items()
    }


def _meaning(name: str, values: tuple[str, ...]) -> list[str]:
    if _SIZE.fullmatch(variable(name)):
        return [units.in_smallest_unit(value, _BYTES) for value in values]
    if _SWITCH.fullmatch(variable(name)):
        states = {word: state for state, words in SWITCHES.items() for word in words}
        return [states.get(value.lower(), value) for value in values]
    return list(values)
