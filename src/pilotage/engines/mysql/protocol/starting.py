"""What a pilot does while mysqld is down.

Invariant: once a record has named a primary, an empty volume is filled by a clone, never initialised.
"""

from pilotage.engines.mysql.protocol import electing, following, steps
from pilotage.engines.mysql.protocol.facts import Facts
from pilotage.engines.mysql.protocol.state import ProtocolState, Tries
from pilotage.engines.mysql.record import Record

HOPELESS = 3  # Failed starts after which a cause other than the moment is looked for.


def start(mind: ProtocolState, facts: Facts, record: Record | None) -> steps.Step:
    process, primary = facts.process, facts.primary
    due = Tries(process.failures, mind.term.since).due(facts.now, 1, 20)
    failing = steps.Wait("StartFailed", f"mysqld does not start: {process.error} {process.blameless}".strip())
    if (facts.orders.restore or facts.orders.source) and not process.has_data:  # Each try may copy all of it.
        due = Tries(process.failures, mind.term.since).due(
            facts.now, 5, 1800 if facts.orders.restore else 120
        )
        failing = steps.Wait("RestoreFailed" if facts.orders.restore else "SeedFailed", process.error)
    if not process.has_data:
        if record and not record.last and facts.me in record.voters:
            if (restore := facts.orders.restore) and not restore.chosen:
                return steps.Wait("Restoring", "Waiting for the backup to be chosen.")
            return steps.Found() if due else failing
        if primary:
            return following.clone(mind, facts, primary, "its volume is empty")
        return steps.Wait("Empty", "The volume is empty, and there is no primary to copy yet.")
    if facts.notes.led and record:
        # Crash recovery would commit what nobody acknowledged, so first learn whether to keep it.
        if primary and not electing.standing_aside(mind.term, facts):
            return steps.Rewind(primary.executed)
        if primary or _others_go_on(facts, record, facts.now - mind.term.since):
            return steps.Wait("HeldDown", "mysqld stays down while the others elect, so that it can rewind.")
    if (
        process.failures >= HOPELESS
        and not process.blameless
        and primary
        and mind.clones.due(facts.now, 2, 120)
    ):
        return following.clone(
            mind, facts, primary, "mysqld does not start on its data", facts.notes.took_writes
        )
    return steps.Start() if due else failing


def _others_go_on(facts: Facts, record: Record, waited: float) -> bool:
    if record.primary not in ("", facts.me):
        return waited < facts.orders.timeout * 2  # After a partition, it takes a while to reach the winner.
    able = [peer for name, peer in facts.peers.items() if name in record.voters and peer.up and peer.intact]
    return waited < facts.orders.timeout and len(able) >= electing.quorum(record)
