"""What a pilot does while mysqld is down: start it, or first fill or repair its volume.

A plain start can do harm. An empty volume, once initialised, would pass for a new cluster. And on a former
primary, crash recovery commits transactions that nobody acknowledged, which only a clone could then undo.

Invariant: once a record has named a primary, an empty volume is filled by a clone, never initialised.

Example: the primary a crashes with transaction 101 in its binlog, and no replica has it. Its mysqld stays
down (`HeldDown`) while b and c elect b. Then `Rewind` saves 101 and cuts it from the binlog, and mysqld
starts. If b and c cannot elect without a, it starts at once, with 101, and votes.
"""

from pilotage.engines.mysql.protocol import electing, following, steps
from pilotage.engines.mysql.protocol.facts import Facts
from pilotage.engines.mysql.protocol.state import ProtocolState, Retries
from pilotage.engines.mysql.record import Record

MAX_FAILED_STARTS = 3  # After this many in a row, the failure is no longer taken for a passing one.


def start(state: ProtocolState, facts: Facts, record: Record | None) -> steps.Step:
    """Return the step for a member whose mysqld is down."""
    process, primary = facts.process, facts.primary
    due = Retries(process.failures, state.term.since).due(facts.now, 1, 20)
    failing = steps.Wait("StartFailed", f"mysqld does not start: {process.error} {process.blameless}".strip())
    if (facts.orders.restore or facts.orders.source) and not process.has_data:  # Each try may copy all of it.
        due = Retries(process.failures, state.term.since).due(
            facts.now, 5, 1800 if facts.orders.restore else 120
        )
        failing = steps.Wait("RestoreFailed" if facts.orders.restore else "SeedFailed", process.error)
    if not process.has_data:
        if record and not record.last and facts.me in record.voters:
            if (restore := facts.orders.restore) and not restore.chosen:
                return steps.Wait("Restoring", "Waiting for the backup to be chosen.")
            return steps.Found() if due else failing
        if primary:
            return following.clone(state, facts, primary, "its volume is empty")
        return steps.Wait("Empty", "The volume is empty, and there is no primary to copy yet.")
    if facts.notes.led and record:
        # Crash recovery would commit what nobody acknowledged, so first learn whether to keep it.
        if primary and not electing.should_stand_aside(state.term, facts):
            return steps.Rewind(primary.executed)
        if primary or _others_go_on(facts, record, facts.now - state.term.since):
            return steps.Wait("HeldDown", "mysqld stays down while the others elect, so that it can rewind.")
    if (
        process.failures >= MAX_FAILED_STARTS
        and not process.blameless
        and primary
        and state.clones.due(facts.now, 2, 120)
    ):
        return following.clone(
            state, facts, primary, "mysqld does not start on its data", facts.notes.took_writes
        )
    return steps.Start() if due else failing


def _others_go_on(facts: Facts, record: Record, waited: float) -> bool:
    """Whether the others have a new primary, or are likely to elect one soon without this member."""
    if record.primary not in ("", facts.me):
        return waited < facts.orders.timeout * 2  # After a partition, it takes a while to reach the winner.
    able = [peer for name, peer in facts.peers.items() if name in record.voters and peer.up and peer.intact]
    return waited < facts.orders.timeout and len(able) >= electing.quorum(record)
