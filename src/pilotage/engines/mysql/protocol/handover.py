"""How a primary gives way in a switchover: catch up, close, let the successor apply the rest, open an
election.

Clients cannot write from the moment the primary closes until its successor opens. So the primary closes only
once the successor has almost no lag.

Invariant: a handover never names a primary. It only opens an election, which keeps the writes safe. A
handover that cannot finish is given up, and the primary serves on, unless its pod is terminating.

Example: a is ordered to hand over to b. It sends a heartbeat as a probe, and b applies it within 80 ms, so a
closes. Once b has applied all that a committed, a opens the next epoch with `prefer` set to b. Had b not
caught up within 20 s, a would have reported that, and never closed.
"""

from msgspec.structs import replace

from pilotage.engines.mysql import heartbeat
from pilotage.engines.mysql.protocol import steps, voters
from pilotage.engines.mysql.protocol.facts import Facts, Server
from pilotage.engines.mysql.protocol.state import HandoverAttempt, HandoverRefusal, Term
from pilotage.engines.mysql.record import Record

# A pod's deletion changes endpoints, and kube-proxy syncs once a second: let that second pass while serving.
LEAVING_DELAY = 1.2
CATCH_UP_TIMEOUT = 20.0
RETRY_AFTER = 30.0
# The IDs of handovers that nobody ordered: the pod is terminating, or the member is being scaled away.
LEAVING = "leaving"
RETIRING = "retiring"


def advance(term: Term, facts: Facts, record: Record, server: Server) -> Term:
    """Return the term with its handover begun, moved on, or given up."""
    wanted = _wanted_handover(facts, record)
    attempt = term.attempt
    if not wanted:
        return replace(term, attempt=None, refusal=None) if attempt or term.refusal else term
    handover_id, to = wanted
    if not attempt or attempt.id != handover_id:
        if term.refusal and term.refusal.id == handover_id and facts.now - term.refusal.at < RETRY_AFTER:
            return replace(term, attempt=None)
        candidates = [successor for successor in _successors(facts, record, server) if to in ("", successor)]
        if not candidates:
            settling = facts.now - term.since < facts.orders.timeout
            cause = f"{to} is not a healthy replica" if to else "no replica is healthy"
            return replace(term, attempt=None) if settling else _give_up(term, facts, handover_id, cause)
        attempt = HandoverAttempt(id=handover_id, to=candidates[0], since=facts.now)
    if attempt.to not in _successors(facts, record, server):
        return _give_up(term, facts, handover_id, f"{attempt.to} stopped following")
    if attempt.closed_at is not None:
        if facts.now - attempt.closed_at > facts.orders.timeout:
            return _give_up(term, facts, handover_id, f"{attempt.to} did not take over within the timeout")
    elif facts.now - attempt.since > CATCH_UP_TIMEOUT:
        return _give_up(
            term, facts, handover_id, f"{attempt.to} did not catch up within {CATCH_UP_TIMEOUT:.0f} s"
        )
    elif heartbeat.latest(facts.peers[attempt.to].executed, server.uuid) >= attempt.probe:
        # The lag becomes the gap in writes: ask for little at first, and settle for more.
        tolerable = min(0.08 + (facts.now - attempt.since) / 10, facts.orders.timeout / 2)
        if attempt.probe and facts.now - attempt.probed_at <= tolerable:
            attempt = replace(attempt, closed_at=facts.now)
        else:
            attempt = replace(attempt, probe=term.issued + 1, probed_at=facts.now)
    return replace(term, attempt=attempt)


def step(term: Term, facts: Facts, record: Record, server: Server) -> steps.Step | None:
    """Return the step that the handover needs now, or None to let the primary go on as usual."""
    attempt = term.attempt
    if not attempt:
        no_successor = term.refusal is not None and term.refusal.id == LEAVING
        if no_successor:
            return steps.Close(or_kill=True) if server.writable else steps.Stop()
        return None
    if attempt.closed_at is None:
        return None
    if server.writable:
        return steps.Close(or_kill=False)
    if server.relaying:  # What it holds may still grow.
        return None
    if facts.may_write and heartbeat.without_heartbeats(server.executed) <= facts.peers[attempt.to].executed:
        return steps.Write(record.opened(f"{facts.me} handed over to {attempt.to}", prefer=attempt.to))
    return None


def _wanted_handover(facts: Facts, record: Record) -> tuple[str, str] | None:
    """Return the ID of the handover that is called for, and its target or "". None if there is none."""
    if facts.leaving is not None and facts.leaving >= LEAVING_DELAY:
        return LEAVING, ""
    order = facts.orders.handover
    retiring = facts.me not in facts.orders.voters  # A primary never unlists itself.
    if not order or order.epoch != record.epoch or order.to == facts.me:
        return (RETIRING, "") if retiring else None
    target_not_voter = order.to not in ("", *facts.orders.voters)
    return (RETIRING, "") if retiring and target_not_voter else (order.id, order.to)


def _successors(facts: Facts, record: Record, server: Server) -> list[str]:
    """Return the members that could take over, best first."""
    peers, orders = facts.peers, facts.orders
    candidates = [
        name for name in voters.acking(facts, record) if name in orders.voters and not peers[name].leaving
    ]
    beat = heartbeat.latest(server.executed, server.uuid)
    behind = {
        name: beat - heartbeat.latest(peers[name].executed, server.uuid) > voters.CAUGHT_UP
        for name in candidates
    }
    return sorted(candidates, key=lambda name: (name in orders.avoid, behind[name], name))


def _give_up(term: Term, facts: Facts, handover_id: str, cause: str) -> Term:
    return replace(term, attempt=None, refusal=HandoverRefusal(handover_id, cause, facts.now))
