"""What a member does while another is the primary: attach, catch up, serve reads, and repair itself.

MySQL lets a replica attach and acknowledge even if it has diverged or its applier is broken. Such an
acknowledgement would count a copy that no election can use, so the pilot checks first.

Invariant: it acknowledges only as a listed voter, only to the primary of the epoch it knows, and only while
it holds nothing that this primary lacks.

Example: b is the new primary, and holds transactions 1-100 of the old one. A member with 1-99 attaches, and
receives the rest. A member with 1-101 has diverged: it never attaches, but saves 101 and clones b.
"""

from pilotage.engines.mysql import heartbeat
from pilotage.engines.mysql.gtid import GtidSet
from pilotage.engines.mysql.protocol import routing, steps
from pilotage.engines.mysql.protocol.facts import Facts, Server, Signal
from pilotage.engines.mysql.protocol.state import FORGET_AFTER, ProtocolState, Term, applier_beyond_repair
from pilotage.engines.mysql.record import Record

MAX_HEARTBEATS_BEHIND = 30  # Heartbeats. Beyond this a replica leaves the read Service.
FIRST_REPAIR_PAUSE = (
    2.0  # Seconds. A failing applier takes one to stop, and status must get to show why it did.
)


def diverged(state: ProtocolState, facts: Facts, server: Server, primary: Signal) -> GtidSet:
    """Return the transactions that this member holds and the primary does not, heartbeats aside."""
    # It was checked before it attached. Since then it may have received an outside source's transactions,
    # which the primary shows only once they are acknowledged.
    if primary.lead and primary.lead.relaying and state.term.acking is not None:
        return GtidSet()
    return heartbeat.without_heartbeats(server.holds) - facts.history(primary)


def follow(state: ProtocolState, facts: Facts, record: Record, server: Server, primary: Signal) -> steps.Step:
    """Return a follower's step: repairs come first, then the link to the primary, then serving reads."""
    lead, term = primary.lead, state.term
    assert lead
    if step := _keep_writers_out(term, facts, server):
        return step
    if _is_incomplete(state, server, primary) and facts.notes.intact:
        return steps.Distrust()  # Or it could win an election without that data.
    if cause := _reason_to_clone(state, facts, server, primary):
        if server.receiving:
            return steps.Detach()
        # Rows that were written past the binlog are one reason for an applier to fail.
        unique = facts.notes.took_writes and applier_beyond_repair(state, server)
        return steps.Refuse() if not server.offline else clone(state, facts, primary, cause, unique)
    if server.channel and not server.applying:
        if not state.repairs.due(facts.now, FIRST_REPAIR_PAUSE, 30):
            return steps.Wait(
                "ApplierBroken", f"The applier stopped, and will be repaired: {server.applier_error}"
            )
        return steps.Forget() if state.repairs.count == FORGET_AFTER else steps.Apply()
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
    if _is_incomplete(state, server, primary):
        message = f"{record.primary} has data that is in no binlog. This member will clone it after the other replicas."
        return steps.Wait("Incomplete", message) if server.offline else steps.Refuse()
    if not facts.notes.intact:
        if run == facts.process.run and heartbeat.latest(server.holds, primary.uuid) >= first_beat:
            return steps.Trust()
        return steps.Wait(
            "CatchingUp", f"Receiving what {record.primary} holds, to count in elections again."
        )
    if lead.successor == facts.me:
        return steps.Wait("Following", f"Replicating from {record.primary}.", urgent=True)
    behind = lead.issued - heartbeat.latest(server.executed, primary.uuid)
    if behind > MAX_HEARTBEATS_BEHIND and facts.now - term.since > facts.orders.timeout:
        return steps.Wait(
            "Lagging", f"More than {MAX_HEARTBEATS_BEHIND * facts.tick:.0f} s behind {record.primary}."
        )
    if server.offline:
        if behind > MAX_HEARTBEATS_BEHIND // 3:
            return steps.Wait("CatchingUp", f"Applying what {record.primary} wrote meanwhile.")
        if facts.unrouted < routing.STALE_ROUTE:
            message = f"Readers are let in once the write Service's clients reach {record.primary}."
            return steps.Wait("AwaitingRoute", message)
        return steps.Admit(writable=False)
    return steps.Wait("Following", f"Replicating from {record.primary}.")


def _keep_writers_out(term: Term, facts: Facts, server: Server) -> steps.Step | None:
    """Gate the write Service's clients while this member is taking over, and otherwise refuse them."""
    if lead := routing.taking_over(facts):
        if server.gated:
            return steps.Gate(cut=True) if lead.closing and not server.offline else None
        return steps.Gate(cut=lead.closing) if not server.offline or term.gates.due(facts.now, 1, 1) else None
    return steps.Refuse() if server.gated or not (server.offline or facts.unrouted) else None


def clone(
    state: ProtocolState, facts: Facts, primary: Signal, cause: str, unique: bool = False
) -> steps.Step:
    """Return the step that clones the primary, or a `Wait` while the back-off from the last clone lasts."""
    if not state.clones.due(facts.now, 2, 120):
        message = f"Waiting to try another clone, which is needed because {cause}."
        return steps.Wait("CloneBackoff", with_clone_error(message, facts))
    # A primary that refuses to send may lack GTIDs of its own UUID, which its history would cover.
    refused = facts.server is not None and facts.server.unservable
    return steps.Clone(primary.executed if refused else facts.history(primary), cause, unique)


def with_clone_error(message: str, facts: Facts) -> str:
    """Add why the last clone failed. One that outlasts its back-off is followed by the next at once."""
    error = facts.process.clone_error
    return f"{message} The last clone failed: {error}" if error else message


def _reason_to_clone(state: ProtocolState, facts: Facts, server: Server, primary: Signal) -> str:
    """Return why replication alone cannot bring this member up to date, or ""."""
    assert primary.lead
    if diverged(state, facts, server, primary):
        return "it holds transactions that the primary lacks"
    if not server.receiving and not primary.lead.purged <= server.holds:
        return "the primary has purged binlogs that it needs"
    if _is_incomplete(state, server, primary) and _is_next_to_clone(facts, primary.lead.purged):
        return "the primary holds transactions that are in none of its binlogs"
    if not server.receiving and server.unservable and state.term.attaches.count >= 5:
        return "the primary cannot send what it lacks"
    if applier_beyond_repair(state, server):
        return "its applier keeps failing"
    return ""


def _is_incomplete(state: ProtocolState, server: Server, primary: Signal) -> bool:
    """Whether the primary has GTIDs that replication will never bring, as after `SET GLOBAL gtid_purged`."""
    return 0 < state.term.gap <= heartbeat.latest(server.holds, primary.uuid)


def _is_next_to_clone(facts: Facts, purged: GtidSet) -> bool:
    """Whether it is this member's turn. Replicas clone one at a time, so that the others go on acknowledging."""
    return not any(
        peer.cloning or (name < facts.me and not purged <= peer.holds) for name, peer in facts.peers.items()
    )
