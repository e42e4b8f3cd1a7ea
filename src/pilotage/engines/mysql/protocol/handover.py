"""How a primary gives way: catch up, close, let the successor apply the rest, open an election.

Nothing here bears on safety, which the election keeps. A handover that cannot finish is given up,
and the primary serves on.
"""

from msgspec.structs import replace

from pilotage.engines.mysql import heartbeat
from pilotage.engines.mysql.protocol import steps, voters
from pilotage.engines.mysql.protocol.facts import Facts, Server
from pilotage.engines.mysql.protocol.state import Attempt, Refusal, Term
from pilotage.engines.mysql.record import Record

# A pod's deletion changes endpoints, and kube-proxy syncs once a second: let that second pass while serving.
SETTLE = 1.2
CATCH_UP = 20.0
RETRY = 30.0
LEAVING = "leaving"
RETIRING = "retiring"


def advance(term: Term, facts: Facts, record: Record, server: Server) -> Term:
    """Begin, move on, or give up the attempt."""
    wish = _wish(facts, record)
    attempt = term.attempt
    if not wish:
        return replace(term, attempt=None, refusal=None) if attempt or term.refusal else term
    name, to = wish
    if not attempt or attempt.id != name:
        if term.refusal and term.refusal.id == name and facts.now - term.refusal.at < RETRY:
            return replace(term, attempt=None)
        fit = [each for each in _successors(facts, record, server) if to in ("", each)]
        if not fit:
            settling = facts.now - term.since < facts.orders.timeout
            cause = f"{to} is not a healthy replica" if to else "no replica is healthy"
            return replace(term, attempt=None) if settling else _given_up(term, facts, name, cause)
        attempt = Attempt(id=name, to=fit[0], since=facts.now)
    if attempt.to not in _successors(facts, record, server):
        return _given_up(term, facts, name, f"{attempt.to} stopped following")
    if attempt.closed_at is not None:
        if facts.now - attempt.closed_at > facts.orders.timeout:
            return _given_up(term, facts, name, f"{attempt.to} did not take over within the timeout")
    elif facts.now - attempt.since > CATCH_UP:
        return _given_up(term, facts, name, f"{attempt.to} did not catch up within {CATCH_UP:.0f} s")
    elif heartbeat.latest(facts.peers[attempt.to].executed, server.uuid) >= attempt.probe:
        # The lag becomes the gap in writes: ask for little at first, and settle for more.
        tolerable = min(0.08 + (facts.now - attempt.since) / 10, facts.orders.timeout / 2)
        if attempt.probe and facts.now - attempt.probed_at <= tolerable:
            attempt = replace(attempt, closed_at=facts.now)
        else:
            attempt = replace(attempt, probe=term.issued + 1, probed_at=facts.now)
    return replace(term, attempt=attempt)


def step(term: Term, facts: Facts, record: Record, server: Server) -> steps.Step | None:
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
    if facts.may_write and heartbeat.excluded(server.executed) <= facts.peers[attempt.to].executed:
        return steps.Write(record.opened(f"{facts.me} handed over to {attempt.to}", prefer=attempt.to))
    return None


def _wish(facts: Facts, record: Record) -> tuple[str, str] | None:
    """The ID of the handover that is called for, and its target if it has one."""
    if facts.leaving is not None and facts.leaving >= SETTLE:
        return LEAVING, ""
    order = facts.orders.handover
    retiring = facts.me not in facts.orders.voters  # A primary never unlists itself.
    if not order or order.epoch != record.epoch or order.to == facts.me:
        return (RETIRING, "") if retiring else None
    hopeless = order.to not in ("", *facts.orders.voters)
    return (RETIRING, "") if retiring and hopeless else (order.id, order.to)


def _successors(facts: Facts, record: Record, server: Server) -> list[str]:
    """Best first."""
    peers, orders = facts.peers, facts.orders
    fit = [name for name in voters.acking(facts, record) if name in orders.voters and not peers[name].leaving]
    beat = heartbeat.latest(server.executed, server.uuid)
    behind = {
        name: beat - heartbeat.latest(peers[name].executed, server.uuid) > voters.CAUGHT_UP for name in fit
    }
    return sorted(fit, key=lambda name: (name in orders.avoid, behind[name], name))


def _given_up(term: Term, facts: Facts, name: str, cause: str) -> Term:
    return replace(term, attempt=None, refusal=Refusal(name, cause, facts.now))
