"""How the primary changes the voters and `acks` when the cluster is scaled, one step at a time.

An election trusts the record to say how many voters hold each write, but it is mysqld that waits for them.
The two cannot change at the same moment, and the primary may die in between.

Invariant: the record never overstates. `acks` rises in mysqld first and falls in the record first, and a
voter is unlisted only after a commit that it could not acknowledge.

Example: a, b and c grow to four members. The primary lists d once it has caught up, makes mysqld wait for 2
acknowledgements, sees a heartbeat commit under that rule, and only then writes `acks` = 2. To shrink again it
writes `acks` = 1, makes mysqld wait for 1, shuts d out, sees a heartbeat commit without d, and unlists it.
"""

from pilotage.engines.mysql import heartbeat
from pilotage.engines.mysql.protocol import steps
from pilotage.engines.mysql.protocol.facts import Facts, Server
from pilotage.engines.mysql.protocol.state import Term, stalled
from pilotage.engines.mysql.record import Record

CAUGHT_UP = 3  # Heartbeats behind. A follower with no lag can seem two behind.


def acking(facts: Facts, record: Record) -> list[str]:
    """Return the voters that are attached to this primary, and acknowledge."""
    peers = facts.peers
    return [
        name
        for name in record.voters
        if name in peers and peers[name].link == record.epoch and peers[name].acking
    ]


def current(facts: Facts, server: Server) -> list[str]:
    """Return the acknowledging voters that have received the primary's recent heartbeats."""
    least = heartbeat.latest(server.executed, server.uuid) - CAUGHT_UP
    names = acking(facts, facts.record) if facts.record else []
    return [name for name in names if heartbeat.latest(facts.peers[name].holds, server.uuid) >= least]


def proven(term: Term) -> bool:
    """Whether a commit was acknowledged under what mysqld requires now, and so was every commit before it."""
    return term.confirmed >= term.proof


def change(term: Term, facts: Facts, record: Record, server: Server) -> steps.Step | None:
    """Return the next step towards the voters that the orders want, or None if there is none to take now."""
    wanted = facts.orders.voters
    staying = [name for name in record.voters if name in wanted or name == facts.me]
    acks = len(staying) // 2
    attached = [name for name in acking(facts, record) if name in staying]
    if not record.formed and record.acks >= len(wanted) // 2:
        return steps.Write(record.amended(formed=True))
    for name in server.shut_out:
        if _may_return(term, facts, record, name):
            return _after_pending_write(term, record, steps.Readmit(name))
    if record.acks > acks:
        return steps.Write(record.amended(acks=record.acks - 1))
    if server.need > record.acks:
        if server.need > acks or stalled(term, facts):
            return _after_pending_write(term, record, steps.Require(record.acks))
        return steps.Write(record.amended(acks=server.need)) if proven(term) else None
    for name in record.voters:
        if name not in staying and len(attached) >= server.need and not stalled(term, facts):
            if name not in server.shut_out:
                return steps.ShutOut(name)
            rest = tuple(voter for voter in record.voters if voter != name)
            return steps.Write(record.amended(voters=rest)) if proven(term) else None
    if record.acks < acks and len(attached) > record.acks and not stalled(term, facts):
        return steps.Require(record.acks + 1)
    for name in wanted:
        peer = facts.peers.get(name)
        if name in record.voters or name in server.shut_out or not peer or peer.link != record.epoch:
            continue
        if peer.intact and term.issued - heartbeat.latest(peer.executed, server.uuid) <= CAUGHT_UP:
            return steps.Write(record.amended(voters=tuple(sorted((*record.voters, name)))))
    return None


def _after_pending_write(term: Term, record: Record, step: steps.Step) -> steps.Step:
    """Return a step that weakens what mysqld requires, unless a write to the record must come first.

    A write that timed out may yet land, and would then overstate. Another write first makes its swap fail.
    """
    return steps.Write(record.amended()) if term.amending == record.order else step


def _may_return(term: Term, facts: Facts, record: Record, name: str) -> bool:
    """Whether a member that is shut out may replicate again.

    One that is unlisted must have seen that, or it would go on acknowledging.
    """
    if name in record.voters:
        return name in facts.orders.voters or stalled(term, facts)
    peer = facts.peers.get(name)
    knows = peer is not None and peer.seen is not None and peer.seen.order >= record.order
    return knows and name in facts.orders.voters
