"""Where clients go: who asks for the write Service, and what a member does with the sessions that it has.

A new route reaches each node's kube-proxy up to a second later, and a pool keeps its connections for as long
as they work. A client that logged in to a replica in that second would get read-only errors from then on.

Invariant: a member that the write Service selects, or did until just now, lets clients run statements only
as the primary. None of this bears on the safety of writes.

Example: b is about to win. It gates new clients and takes the Service, so that the route spreads during the
election. If c wins after all, b drops those who wait, and serves reads again once c's route has spread.
"""

from enum import Enum, auto

from msgspec import Struct

from pilotage.engines.mysql.protocol import electing
from pilotage.engines.mysql.protocol.facts import Facts, Lead, Signal
from pilotage.engines.mysql.protocol.state import Term

ROUTE_DELAY = 1.2  # By default, kube-proxy applies changes once a second.
STALE_ROUTE = 2.0  # Seconds after the Service has moved, in which its clients may still arrive.


class Route(Struct, frozen=True):
    """A request to point the write Service at this member, in this epoch."""

    epoch: int
    tentative: bool = False  # It has yet to win, so it leaves another member's route of this epoch alone.
    back_to: str = ""  # The primary that it should point at instead, if it still points here.


class Watch(Enum):
    """How the pilot should look at its clients' sessions, for `Facts.clients`."""

    SELDOM = auto()
    CLOSELY = auto()
    AND_CLOSE_IDLE = auto()


def route(term: Term, facts: Facts, signal: Signal) -> Route | None:
    """Return the route that this member should ask for, if any. It never does while new clients get in."""
    record, server = facts.record, facts.server
    if not record or not server:
        return None
    if facts.leading:
        return None if term.rerouting else Route(record.epoch)
    if facts.primary:
        if taking_over(facts):
            return Route(record.epoch) if server.gated or server.offline else None
        # A primary may have given up its handover because it cannot reach the API.
        return None if facts.unrouted else Route(record.epoch, back_to=record.primary)
    about_to_win = (
        server.offline
        and signal.ballot
        and server.holds <= server.executed
        and electing.choice(term, facts, record, signal) == facts.me
    )
    return Route(record.epoch, tentative=True) if about_to_win else None


def taking_over(facts: Facts) -> Lead | None:
    """Return the primary's signal if it is moving its clients to this member."""
    lead = facts.primary.lead if facts.primary else None
    return lead if lead and lead.successor == facts.me and lead.rerouting else None


def watch(term: Term, facts: Facts) -> Watch | None:
    """Return how to watch the sessions, on both sides of a handover. The successor's are its readers."""
    if facts.leading:
        if term.attempt and not term.closing:
            return Watch.AND_CLOSE_IDLE if term.draining else Watch.CLOSELY
        return None if term.postponed_since is None else Watch.SELDOM
    lead = facts.primary.lead if facts.primary else None
    if lead and lead.successor == facts.me and not lead.closing:
        return Watch.AND_CLOSE_IDLE if lead.draining else Watch.CLOSELY
    return None
