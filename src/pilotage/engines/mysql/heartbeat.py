"""The GTIDs of heartbeats: the empty transactions that a primary commits to prove that it can.

They must be told from clients' transactions, since holding more or fewer of them is no divergence. So each
server numbers its heartbeats under a second UUID, which is derived from its own and has a fixed prefix.
Heartbeats of format 1 have the server's own UUID and a tag, which many binlog readers cannot parse.
"""

import hashlib
from functools import lru_cache

from pilotage.engines.mysql.gtid import GtidSet

# Version 8 is for custom UUIDs. mysqld makes version 1, and cluster IDs are 4 or 5.
PREFIX = "bea7bea7-bea7-8"
TAG = "beat"


@lru_cache(maxsize=256)
def uuid_of(server_uuid: str) -> str:
    """Return the UUID under which this server numbers its heartbeats."""
    digits = hashlib.sha256(server_uuid.encode()).hexdigest()
    return f"{PREFIX}{digits[:3]}-8{digits[3:6]}-{digits[6:18]}"


def gtid(server_uuid: str, number: int, tagged: bool = False) -> GtidSet:
    """Return the GTID of this server's heartbeat with this number. `tagged` asks for format 1."""
    return GtidSet.of(server_uuid, number, tag=TAG) if tagged else GtidSet.of(uuid_of(server_uuid), number)


def matches(uuid: str, tag: str) -> bool:
    """Whether GTIDs with this UUID and tag are heartbeats, of any server in any cluster."""
    return tag == TAG or uuid.startswith(PREFIX)


def latest(gtids: GtidSet, server_uuid: str) -> int:
    """Return the number of that server's last heartbeat in the set, or 0. Both formats share one count."""
    return max(gtids.highest(uuid_of(server_uuid)), gtids.highest(server_uuid, TAG))


def without_heartbeats(gtids: GtidSet) -> GtidSet:
    """Return the set without its heartbeats."""
    return GtidSet({source: intervals for source, intervals in gtids.parts.items() if not matches(*source)})


def all_tagged(gtids: GtidSet) -> bool:
    """Whether the set has heartbeats of format 1, and no others."""
    return {tag for uuid, tag in gtids.parts if matches(uuid, tag)} == {TAG}
