"""How a primary gives way in a switchover: move its clients to the successor, and then open an election.

Cutting every connection would show up in applications as errors, and as commits of unknown outcome. So the
clients move while the primary still serves:

  1. Catch up. The successor's lag would become the pause in writes, so it must be small.
  2. Reroute. The successor gates new clients, and points the write Service at itself.
  3. Drain. Once that route has spread, idle sessions are closed, and open transactions may finish.
  4. Close. The primary goes read-only, and opens the election once the successor has applied everything.

Invariant: a handover never names a primary. It only opens an election, which keeps the writes safe. A
handover that cannot finish is given up, and the primary serves on, unless its pod is terminating.

Example: a is ordered to hand over to b. It sends a heartbeat as a probe, and b applies it within 80 ms. b
takes the Service, and soon new logins wait at b, and none arrives at a. a closes its idle sessions, whose
pools dial b. When the last transaction has ended, a closes, and opens the next epoch with `prefer` set to b.
Had b stopped following meanwhile, a would have taken the Service back, and b dropped those who waited.
"""

from msgspec.structs import replace

from pilotage.engines.mysql import heartbeat
from pilotage.engines.mysql.protocol import steps, voters
from pilotage.engines.mysql.protocol.facts import Facts, Server
from pilotage.engines.mysql.protocol.routing import ROUTE_DELAY
from pilotage.engines.mysql.protocol.state import HandoverAttempt, HandoverRefusal, Term
from pilotage.engines.mysql.record import Record

# A pod's deletion changes endpoints, which would delay the next route. Let that pass while serving.
LEAVING_DELAY = ROUTE_DELAY
CATCH_UP_TIMEOUT = 20.0
RETRY_AFTER = 30.0
# A session that lasts this long is taken for a pool's. Sessions are watched for as long before they are moved.
LONG_LIVED = 0.5
REROUTE_TIMEOUT = 2.0  # For the successor to take the Service. Then the handover goes on without that.
LOGIN_QUIET = (
    0.05  # With no login here for this long, while some wait at the successor, the route has spread.
)
# The IDs of handovers that nobody ordered: the pod is terminating, or the member is being scaled away.
LEAVING = "leaving"
RETIRING = "retiring"


def advance(term: Term, facts: Facts, record: Record, server: Server) -> Term:
    """Return the term with its handover postponed, begun, moved on, or given up."""
    wanted = _wanted_handover(facts, record)
    attempt = term.attempt
    if not wanted:
        pending = attempt or term.refusal or term.postponed_since is not None
        return replace(term, attempt=None, refusal=None, postponed_since=None) if pending else term
    handover_id, to, patience = wanted
    successors = _successors(facts, record, server)
    if attempt and attempt.id != handover_id and term.rerouting and to in ("", attempt.to):
        attempt = replace(attempt, id=handover_id)  # Its clients are on their way, as when a drain evicts it.
    if not attempt or attempt.id != handover_id:
        term = replace(term, attempt=None)
        if term.refusal and term.refusal.id == handover_id and facts.now - term.refusal.at < RETRY_AFTER:
            return term
        since = facts.now if term.postponed_since is None else term.postponed_since
        busy = facts.clients.long_running if facts.clients else facts.now - since < facts.orders.timeout
        if busy and facts.now - since < patience:
            return replace(term, postponed_since=since)
        term = replace(term, postponed_since=None)
        candidates = [successor for successor in successors if to in ("", successor)]
        if not candidates:
            settling = facts.now - term.since < facts.orders.timeout
            cause = f"{to} is not a healthy replica" if to else "no replica is healthy"
            return term if settling else _give_up(term, facts, handover_id, cause)
        attempt = HandoverAttempt(id=handover_id, to=candidates[0], since=facts.now)
    if attempt.to not in successors:
        return _give_up(term, facts, handover_id, f"{attempt.to} stopped following")
    if attempt.closed_at is not None and facts.now - attempt.closed_at > facts.orders.timeout:
        return _give_up(term, facts, handover_id, f"{attempt.to} did not take over within the timeout")
    if attempt.rerouted_at is not None:
        return replace(term, attempt=_move_clients(attempt, facts, attempt.rerouted_at))
    if facts.now - attempt.since > CATCH_UP_TIMEOUT:
        cause = f"{attempt.to} did not catch up within {CATCH_UP_TIMEOUT:.0f} s"
        return _give_up(term, facts, handover_id, cause)
    return replace(term, attempt=_catch_up(attempt, term, facts, server))


def _catch_up(attempt: HandoverAttempt, term: Term, facts: Facts, server: Server) -> HandoverAttempt:
    """Probe the successor's lag, and begin to reroute once it is small. The longer it takes, the more is borne."""
    probing = facts.now - attempt.since - LONG_LIVED
    if probing < 0 or heartbeat.latest(facts.peers[attempt.to].executed, server.uuid) < attempt.probe:
        return attempt
    tolerable = min(0.08 + probing / 10, facts.orders.timeout / 2)
    if attempt.probe and facts.now - attempt.probed_at <= tolerable:
        return replace(attempt, rerouted_at=facts.now)
    return replace(attempt, probe=term.issued + 1, probed_at=facts.now)


def _move_clients(attempt: HandoverAttempt, facts: Facts, rerouted_at: float) -> HandoverAttempt:
    """Go from rerouting to draining to closing. Each stage has a time limit, so no client can hold it up."""
    successor, clients, now = facts.peers[attempt.to], facts.clients, facts.now
    no_logins = clients is not None and now - clients.last_login >= LOGIN_QUIET
    if attempt.drained_at is not None:
        drained = clients is not None and no_logins and not clients.active
        over = drained or now - attempt.drained_at >= facts.orders.drain_timeout
        return replace(attempt, closed_at=now) if over and attempt.closed_at is None else attempt
    if attempt.routed_at is not None:
        spread = (successor.reached and no_logins) or now - attempt.routed_at >= ROUTE_DELAY
        return replace(attempt, drained_at=now) if spread else attempt
    if successor.routed:
        return replace(attempt, routed_at=now)
    return replace(attempt, drained_at=now) if now - rerouted_at >= REROUTE_TIMEOUT else attempt


def waiting(term: Term, facts: Facts) -> steps.Wait | None:
    """Return what the handover is waiting for, if there is one."""
    order = facts.orders.handover
    if term.attempt:
        return steps.Wait("HandingOver", f"Handing over to {term.attempt.to}.", urgent=True)
    if term.postponed_since is not None and order and facts.clients:
        message = (
            f"Waiting up to {order.patience:.0f} s for {facts.clients.long_running}, before handing over."
        )
        return steps.Wait("HandoverPostponed", message)
    return None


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
    if not server.offline:
        return steps.Refuse()
    if server.relaying:  # What it holds may still grow.
        return None
    if facts.may_write and heartbeat.without_heartbeats(server.executed) <= facts.peers[attempt.to].executed:
        return steps.Write(record.opened(f"{facts.me} handed over to {attempt.to}", prefer=attempt.to))
    return None


def _wanted_handover(facts: Facts, record: Record) -> tuple[str, str, float] | None:
    """Return the handover that is called for, if any: its ID, its target or "", and how long it may wait."""
    if facts.leaving is not None and facts.leaving >= LEAVING_DELAY:
        return LEAVING, "", 0
    order = facts.orders.handover
    retiring = facts.me not in facts.orders.voters  # A primary never unlists itself.
    if not order or order.epoch != record.epoch or order.to == facts.me:
        return (RETIRING, "", 0) if retiring else None
    target_not_voter = order.to not in ("", *facts.orders.voters)
    return (RETIRING, "", 0) if retiring and target_not_voter else (order.id, order.to, order.patience)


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
