"""mysqld's caches and threads, sized from the pod's memory limit.

Left alone, mysqld sizes them from the node's memory and cores, of which a pod may have a small share.
"""

from pilotage.engines.mysql.settings import number

MIB = 2**20
GIB = 2**30
MAX_CHUNKS = 1000  # Beyond this, InnoDB slows down.


def defaults(memory: int, given: dict[str, str]) -> dict[str, int | str]:
    """Return options for a limit of `memory` bytes, or 0 for none, that fit those which the user has `given`."""
    scale = max(1, memory // (4 * GIB))  # In place of a count of cores, which few pods limit.
    sized: dict[str, int | str] = {
        **_buffer_pool(memory, given),
        "temptable_max_ram": min(max(memory // 16, 32 * MIB), 4 * GIB) if memory else GIB,
        "innodb_read_io_threads": min(max(scale // 2, 4), 64),
        "innodb_parallel_read_threads": min(max(scale // 8, 4), 16),
        "innodb_purge_threads": 4 if scale > 16 else 1,
        "innodb_log_writer_threads": "ON" if scale >= 32 else "OFF",
        # Appliers mostly wait for fsync, which they share, so many help even on one core.
        "replica_parallel_workers": min(max(memory // (64 * MIB), 4), 16) if memory else 16,
    }
    if given.get("innodb_dedicated_server", "").upper() in ("ON", "TRUE", "1"):
        sized["innodb_redo_log_capacity"] = min(scale * GIB // 2, 16 * GIB)
    return sized


def arenas(memory: int) -> int:
    """Return how many arenas malloc may keep. Its own limit is eight for each of the node's cores."""
    return max(16, 2 * memory // GIB)


def _buffer_pool(memory: int, given: dict[str, str]) -> dict[str, int]:
    """Return the buffer pool's size, chunk size and instances.

    InnoDB rounds the pool up to a multiple of chunk size times instances, so it is made such a multiple.
    Neither follows the user's pool size, which can then change with no restart. Page cleaners follow instances.
    """
    room = max(128 * MIB, memory * 3 // 4 - 512 * MIB)  # Sessions and the pilot need the rest.
    instances = min(
        number(given.get("innodb_buffer_pool_instances", "")) or _power_of_two(min(room // GIB, 8)), 64
    )
    chunk = (
        number(given.get("innodb_buffer_pool_chunk_size", ""))
        or max(_power_of_two(128 // instances), 2 * _power_of_two(room // MIB // MAX_CHUNKS)) * MIB
    )
    unit = max(chunk // MIB, 1) * MIB * instances
    return {
        "innodb_buffer_pool_instances": instances,
        "innodb_buffer_pool_chunk_size": chunk,
        "innodb_buffer_pool_size": room // unit * unit or room,  # InnoDB shrinks a chunk that is too large.
    }


def _power_of_two(limit: int) -> int:
    """The greatest power of two up to the limit, and at least 1."""
    return 1 << max(limit.bit_length() - 1, 0)
