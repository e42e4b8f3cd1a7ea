"""What a member does under another's lead, repairs included.

Invariant: it acknowledges only as a listed voter, only to the primary of the epoch it knows, and only
while it holds nothing that this primary lacks.
"""

from pilotage.engines.mysql import heartbeat
from pilotage.engines.mysql.gtid import GtidSet
from pilotage.engines.mysql.protocol import steps
from pilotage.engines.mysql.protocol.facts import Facts, Server, Signal
from pilotage.engines.mysql.protocol.state import FORGET_AFTER, ProtocolState, incurable
from pilotage.engines.mysql.record import Record

MOST_BEHIND = 30  # Heartbeats. Beyond this a replica leaves the read Service.


def diverged(mind: ProtocolState, facts: Facts, server: Server, primary: Signal) -> GtidSet:
    # It was checked before it attached. Since then it may have had a source's transactions that still await it.
    if primary.lead and primary.lead.relaying and mind.term.acking is not None:
        return GtidSet()
    return heartbeat.excluded(server.holds) - facts.history(primary)


def follow(mind: ProtocolState, facts: Facts, record: Record, server: Server, primary: Signal) -> steps.Step:
    lead, term = primary.lead, mind.term
    assert lead
    if _incomplete(mind, server, primary) and facts.notes.intact:
        return steps.Distrust()  # Or it could win an election without that data.
    if cause := _beyond_repair(mind, facts, server, primary):
        if server.receiving:
            return steps.Detach()
        # Rows that were written past the binlog are one reason for an applier to fail.
        unique = facts.notes.took_writes and incurable(mind, server)
        return steps.Refuse() if not server.offline else clone(mind, facts, primary, cause, unique)
    if server.channel and not server.applying:
        if not mind.repairs.due(facts.now, 0.5, 30):
            return steps.Wait(
                "ApplierBroken", f"The applier stopped, and will be repaired: {server.applier_error}"
            )
        return steps.Forget() if mind.repairs.count == FORGET_AFTER else steps.Apply()
    run, first_beat = lead.heard.get(facts.me, ("", 0))
    acking = facts.me in record.voters
    if server.receiving and term.acking != acking:
        return steps.Detach()
    if not server.receiving:
        if facts.me in lead.shut_out:
            return steps.Wait("ShutOut", f"{record.primary} has taken this member out of the voters.")
        if run != facts.process.run:
            return steps.Wait("Attaching", f"Waiting for {record.primary} to hear this member.")
        if not term.attaches.due(facts.now, 0.2, 2):
            return steps.Wait("Attaching", f"The link to {record.primary} failed: {server.receiver_error}")
        return steps.Attach(acking)
    if server.unsealed and not term.attaches.count:
        return steps.Seal()
    if _incomplete(mind, server, primary):
        message = (
            f"It lacks data that {record.primary} got with no binlog, and clones it after the other replicas."
        )
        return steps.Wait("Incomplete", message) if server.offline else steps.Refuse()
    if not facts.notes.intact:
        if run == facts.process.run and heartbeat.latest(server.holds, primary.uuid) >= first_beat:
            return steps.Trust()
        return steps.Wait(
            "CatchingUp", f"Receiving what {record.primary} holds, to count in elections again."
        )
    if lead.successor == facts.me:
        if lead.closing and not server.offline:
            return steps.Refuse()
        return steps.Wait("Following", f"Replicating from {record.primary}.", urgent=True)
    behind = lead.issued - heartbeat.latest(server.executed, primary.uuid)
    if behind > MOST_BEHIND and facts.now - term.since > facts.orders.timeout:
        return steps.Wait("Lagging", f"More than {MOST_BEHIND * facts.tick:.0f} s behind {record.primary}.")
    if server.offline:
        if behind > MOST_BEHIND // 3:
            return steps.Wait("CatchingUp", f"Applying what {record.primary} wrote meanwhile.")
        return steps.Admit(writable=False)
    return steps.Wait("Following", f"Replicating from {record.primary}.")


def clone(mind: ProtocolState, facts: Facts, primary: Signal, cause: str, unique: bool = False) -> steps.Step:
    if not mind.clones.due(facts.now, 2, 120):
        failure = f" The last one failed: {facts.process.clone_error}" if facts.process.clone_error else ""
        return steps.Wait("CloneBackoff", f"Pausing before another clone, as {cause}.{failure}")
    # A primary that refuses to send may lack GTIDs of its own UUID, which its history would cover.
    refused = facts.server is not None and facts.server.unservable
    return steps.Clone(primary.executed if refused else facts.history(primary), cause, unique)


def _beyond_repair(mind: ProtocolState, facts: Facts, server: Server, primary: Signal) -> str:
    assert primary.lead
    if diverged(mind, facts, server, primary):
        return "it holds transactions that the primary lacks"
    if not server.receiving and not primary.lead.purged <= server.holds:
        return "the primary has purged binlogs that it needs"
    if _incomplete(mind, server, primary) and _first_to_lack(facts, primary.lead.purged):
        return "the primary holds transactions that are in none of its binlogs"
    if not server.receiving and server.unservable and mind.term.attaches.count >= 5:
        return "the primary cannot send what it lacks"
    if incurable(mind, server):
        return "its applier keeps failing"
    return ""


def _incomplete(mind: ProtocolState, server: Server, primary: Signal) -> bool:
    """The primary has GTIDs that replication will never bring, as after `SET GLOBAL gtid_purged`."""
    return 0 < mind.term.gap <= heartbeat.latest(server.holds, primary.uuid)


def _first_to_lack(facts: Facts, purged: GtidSet) -> bool:
    """Replicas clone one at a time, so that the others go on acknowledging."""
    return not any(
        peer.cloning or (name < facts.me and not purged <= peer.holds) for name, peer in facts.peers.items()
    )
