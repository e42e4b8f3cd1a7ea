"""How a pilot notices that its volume has gone back in time, as when it is restored from a snapshot.

Such a volume says that it is intact, and lacks what its member has acknowledged since. Only something
outside the volume can tell.

Invariant: a member counts as intact only if its volume has stayed with one pod, or passed from pod to pod
by orderly stops, none of which is missing from it.

Example: a snapshot is taken while pod 1 runs, and put under pod 2. Its notes still name pod 1, so the member
is not intact. Had it been taken between two pods, its count of starts would be below the one in the Pilot's status.
"""

from collections.abc import Iterable

from msgspec.structs import replace

from pilotage.engines.mysql import heartbeat
from pilotage.engines.mysql.gtid import GtidSet
from pilotage.engines.mysql.protocol.facts import Facts, Notes, Signal


def reopened(notes: Notes, *, boot: str, pod: str, has_data: bool, reported_starts: int) -> Notes:
    """Return the notes with which a pilot begins. `reported_starts` is the count in its Pilot's status."""
    moved = has_data and (notes.pod not in ("", pod) or reported_starts > notes.starts)
    doubtful = moved or notes.boot not in ("", boot) or not has_data
    return replace(
        notes,
        intact=notes.intact and not doubtful,
        boot="" if doubtful else notes.boot,
        moved=has_data and (moved or notes.moved),
        pod=pod,
        starts=max(notes.starts, reported_starts) + (1 if notes.pod != pod else 0),
    )


def lacks_own_writes(uuid: str, holds: GtidSet, others: Iterable[Signal]) -> bool:
    """Whether another member holds something that this server wrote, and no longer has.

    A server syncs its binlog before it sends it, so a crash cannot cause that.
    The answer means nothing while the server has a commit in flight.
    """
    transactions = holds.highest(uuid)
    beats = heartbeat.latest(holds, uuid)
    return any(
        other.holds.highest(uuid) > transactions or heartbeat.latest(other.holds, uuid) > beats
        for other in others
    )


def must_disown(facts: Facts) -> bool:
    """Whether this member must give up its UUID, as it may have forgotten GTIDs that it gave out.

    The last primary keeps its UUID even on a moved volume, as it may win an election by it. It wins that way
    only once every voter has shown that it forgot none.
    """
    server, record = facts.server, facts.record
    if facts.process.forgot or (facts.notes.moved and record and record.last != facts.me):
        return True
    if not server or server.writable or server.beating:
        return False
    return lacks_own_writes(server.uuid, server.holds, facts.peers.values())
