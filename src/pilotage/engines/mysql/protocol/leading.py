"""What the primary does.

Invariant: clients are let in only once the epoch's marker is acknowledged, and every commit waits
for at least the record's `acks`.
"""

from pilotage.engines.mysql import heartbeat
from pilotage.engines.mysql.gtid import GtidSet
from pilotage.engines.mysql.protocol import steps, voters
from pilotage.engines.mysql.protocol.facts import SIGNAL_FORMAT, Facts, Server
from pilotage.engines.mysql.protocol.mind import Term, stalled
from pilotage.engines.mysql.record import Record

MOST_STUCK = 64  # Heartbeats in flight, each on a session of its own.
MOST_WHILE_BUSY = 16  # Of those, while a large commit before them is still moving.
MOST_FAILING = 5  # Timeouts for which heartbeats may end in an error, before mysqld is restarted.


def marked(facts: Facts, record: Record, server: Server) -> bool:
    return facts.marker(server.executed) == record.epoch


def relays(facts: Facts, server: Server) -> bool:
    return facts.orders.source is not None or server.relaying


def lead(term: Term, facts: Facts, record: Record, server: Server) -> steps.Step:
    if server.channel or not facts.notes.led:
        return steps.Promote(record.acks)
    if server.need < record.acks:
        return steps.Require(record.acks)
    is_marked, is_stalled = marked(facts, record, server), stalled(term, facts)
    if not is_marked and not server.beating and term.beats.due(facts.now, 0.1, facts.tick):
        return steps.Mark(GtidSet.of(facts.cluster_id, record.epoch))
    if server.beating >= MOST_STUCK and is_stalled:
        return steps.Kill("too many heartbeats are stuck")
    failing = facts.now - term.unacked_since if server.commit_error and term.unacked_since is not None else 0
    if failing >= MOST_FAILING * facts.orders.timeout:
        return steps.Kill(f"its heartbeats fail: {server.commit_error}")
    if is_stalled and server.writable and any(peer.cloning for peer in facts.peers.values()):
        return steps.Kill("commits that wait for an acknowledgement would block a clone")
    admits = is_marked and record.formed and not is_stalled and not term.closing
    writable = not relays(facts, server)
    if server.writable and not writable and not is_stalled:
        return steps.Close(or_kill=False)
    if admits and (server.offline or server.writable != writable or (writable and server.read_only)):
        return steps.Admit(writable)
    if not admits and not server.offline:
        return steps.Refuse()
    if _beat_due(term, facts, server) and (server.beating or not term.closing):
        return steps.Beat(term.issued + 1, _needs_tag(facts, server))
    if is_marked and not term.closing:
        step = voters.change(term, facts, record, server) or _adopt(facts, record, server)
        if step and (facts.may_write or not isinstance(step, steps.Write)):
            return step
    if is_stalled and server.commit_error:
        return steps.Wait(
            "CannotCommit",
            f"Clients are refused, and mysqld will be restarted, as it fails to commit: {server.commit_error}",
        )
    if is_stalled or not is_marked:
        return steps.Wait(
            "AwaitingAcks",
            f"Clients are refused until {server.need} other voter(s) acknowledge a commit; "
            f"{len(voters.acking(facts, record))} are attached.",
        )
    if not record.formed:
        return steps.Wait("Forming", "Clients are let in once enough replicas acknowledge commits.")
    return steps.Wait(
        "Serving", "Taking writes." if writable else "Read-only, as the cluster follows a source."
    )


def _needs_tag(facts: Facts, server: Server) -> bool:
    """Whether a member may still run a pilot that would take an untagged heartbeat for a divergence."""
    if any(peer.format < SIGNAL_FORMAT for peer in facts.peers.values()):
        return True
    if all(name in facts.peers or name == facts.me for name in facts.orders.members):
        return False
    return heartbeat.all_tagged(server.executed)


def _beat_due(term: Term, facts: Facts, server: Server) -> bool:
    elapsed = facts.now - term.beats.at
    moving = term.unacked_since is not None and facts.now - term.unacked_since < facts.tick
    if server.beating >= (MOST_WHILE_BUSY if moving else MOST_STUCK):
        return False
    if server.beating:
        # A missed acknowledgement is never repeated: only a later commit frees the one that waits.
        return elapsed >= 0.1 and term.beats.due(facts.now, 0.25, 30)
    awaited = max(
        term.proof, term.attempt.probe if term.attempt else 0, *(n for _, n in term.heard.values()), 0
    )
    return elapsed >= facts.tick * 0.9 or term.issued < awaited


def _adopt(facts: Facts, record: Record, server: Server) -> steps.Step | None:
    """Commit the heartbeats of earlier primaries that only a follower has, so that GTID sets end equal."""
    if server.beating or relays(facts, server):
        return None
    for peer in facts.peers.values():
        if peer.link == record.epoch:
            for (uuid, tag), intervals in (peer.holds - server.executed).parts.items():
                if heartbeat.matches(uuid, tag) and uuid not in (server.uuid, heartbeat.uuid_of(server.uuid)):
                    return steps.Mark(GtidSet.of(uuid, intervals[0][0], tag=tag))
    return None
