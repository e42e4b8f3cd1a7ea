"""What the primary does: commit its epoch's marker, let clients in, and keep proving that it can commit.

A new primary may hold transactions that no other member has. If it showed them to clients and then failed,
the next election could drop them. So it first commits a marker, an empty transaction whose GTID is
`CLUSTER_ID:EPOCH`. A voter that acknowledges the marker has everything before it.

Invariant: clients are let in only once the epoch's marker is acknowledged, and every commit waits for at
least the record's `acks`.

Example: b has won epoch 8, and `acks` is 1. It takes `Promote` and `Mark`, and waits in `AwaitingAcks` until
c attaches and acknowledges. Then it takes `Admit`, and a `Beat` each tick. If no heartbeat commits for the
timeout, it takes `Refuse`, so that clients fail rather than hang.
"""

from pilotage.engines.mysql import heartbeat
from pilotage.engines.mysql.gtid import GtidSet
from pilotage.engines.mysql.protocol import steps, voters
from pilotage.engines.mysql.protocol.facts import SIGNAL_FORMAT, Facts, Server
from pilotage.engines.mysql.protocol.state import Term, stalled
from pilotage.engines.mysql.record import Record

MAX_STUCK_HEARTBEATS = 64  # Heartbeats in flight, each on a session of its own.
MAX_WHILE_BUSY = 16  # Of those, while a large commit before them is still moving.
FAILING_TIMEOUTS = 5  # Timeouts for which heartbeats may end in an error, before mysqld is restarted.


def marked(facts: Facts, record: Record, server: Server) -> bool:
    """Whether this epoch's marker is committed here, which on the primary means acknowledged."""
    return facts.marker(server.executed) == record.epoch


def relays(facts: Facts, server: Server) -> bool:
    """Whether the cluster follows an outside source, or has yet to let go of it. It then stays read-only."""
    return facts.orders.source is not None or server.relaying


def lead(term: Term, facts: Facts, record: Record, server: Server) -> steps.Step:
    """Return the primary's step. The order of the checks is their priority."""
    if server.channel or not facts.notes.led:
        return steps.Promote(record.acks)
    if server.need < record.acks:
        return steps.Require(record.acks)
    is_marked = marked(facts, record, server)
    is_stalled = stalled(term, facts)
    if not is_marked and not server.beating and term.beats.due(facts.now, 0.1, facts.tick):
        return steps.Mark(GtidSet.of(facts.cluster_id, record.epoch))
    if server.beating >= MAX_STUCK_HEARTBEATS and is_stalled:
        return steps.Kill("too many heartbeats are stuck")
    failing_for = (
        facts.now - term.unacked_since if server.commit_error and term.unacked_since is not None else 0
    )
    if failing_for >= FAILING_TIMEOUTS * facts.orders.timeout:
        return steps.Kill(f"its heartbeats fail: {server.commit_error}")
    if is_stalled and server.writable and any(peer.cloning for peer in facts.peers.values()):
        return steps.Kill("commits that wait for an acknowledgement would block a clone")
    admits = is_marked and record.formed and not is_stalled and not term.closing
    writable = not relays(facts, server)
    if server.writable and not writable and not is_stalled:
        return steps.Close(or_kill=False)
    if admits and (server.offline or server.writable != writable or (writable and server.read_only)):
        return steps.Admit(writable)
    if not admits and (not server.offline or (server.gated and is_stalled)):
        return steps.Refuse()
    if _beat_due(term, facts, server) and (server.beating or not term.closing):
        return steps.Beat(term.issued + 1, _needs_tag(facts, server))
    if is_marked and not term.closing:
        step = voters.change(term, facts, record, server) or _adopt_stray_heartbeat(facts, record, server)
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
    """Whether to send a heartbeat: each tick, sooner if something awaits one, and to free one that is stuck."""
    elapsed = facts.now - term.beats.at
    moving = term.unacked_since is not None and facts.now - term.unacked_since < facts.tick
    if server.beating >= (MAX_WHILE_BUSY if moving else MAX_STUCK_HEARTBEATS):
        return False
    if server.beating:
        # A missed acknowledgement is never repeated: only a later commit frees the one that waits.
        return elapsed >= 0.1 and term.beats.due(facts.now, 0.25, 30)
    probe = term.attempt.probe if term.attempt else 0
    awaited = max(term.proof, probe, *(first_beat for _, first_beat in term.heard.values()), 0)
    return elapsed >= facts.tick * 0.9 or term.issued < awaited


def _adopt_stray_heartbeat(facts: Facts, record: Record, server: Server) -> steps.Step | None:
    """Commit the heartbeats of earlier primaries that only a follower has, so that GTID sets end equal."""
    if server.beating or relays(facts, server):
        return None
    for peer in facts.peers.values():
        if peer.link == record.epoch:
            for (uuid, tag), intervals in (peer.holds - server.executed).parts.items():
                if heartbeat.matches(uuid, tag) and uuid not in (server.uuid, heartbeat.uuid_of(server.uuid)):
                    return steps.Mark(GtidSet.of(uuid, intervals[0][0], tag=tag))
    return None
