"""A member's state as Kubernetes sees it: readiness, and the status of its Pilot."""

import msgspec

from pilotage.api.pilot import PilotStatus
from pilotage.engines.mysql import heartbeat
from pilotage.engines.mysql.orders import PRIMARY, REPLICA, Archived, Link, Report
from pilotage.engines.mysql.pilot.routing import Router
from pilotage.engines.mysql.pilot.upkeep import Upkeep
from pilotage.engines.mysql.protocol import following, voters
from pilotage.engines.mysql.protocol.facts import Facts, Server
from pilotage.engines.mysql.protocol.state import Term
from pilotage.engines.mysql.protocol.steps import Wait


def ready(term: Term, facts: Facts, wait: Wait) -> bool:
    """Whether the pod should be ready: it lets clients in, and is not far behind.

    It stays ready through an election, since a change of endpoints just then would delay the new route.
    """
    server, record = facts.server, facts.record
    if not server or not record or _refuses(server) or wait.state in ("Lagging", "ApplierBroken", "Mute"):
        return False
    stale = facts.now - term.progressed > following.MAX_HEARTBEATS_BEHIND * facts.tick
    return facts.leading or not record.primary or not stale


def status(
    term: Term,
    facts: Facts,
    wait: Wait,
    router: Router,
    upkeep: Upkeep,
    generation: int,
    version: str,
    archive: Archived | None,
    link: Link | None,
    problem: str,
    unsafe_tables: tuple[str, ...],
) -> PilotStatus:
    """Build the Pilot's status, with the report that the operator plans from."""
    server, record, notes = facts.server, facts.record, facts.notes
    routed = facts.leading and (router.routed or term.rerouting)
    serving = routed and bool(server and server.writable == (not facts.orders.source) and not server.offline)
    if facts.leading:
        healthy = serving and wait.state != "StepFailed"
    else:
        healthy = wait.state == "Following" and bool(term.acking)
    if routed:
        role = PRIMARY
    elif server and not _refuses(server):
        role = REPLICA
    else:
        role = ""
    unrouted = router.problem if facts.leading else ""
    # GTIDs are reported only while nobody writes. Otherwise the status would change with every commit.
    stuck = wait.state in ("NoQuorum", "RecordLost", "AwaitingAcks")
    holds = heartbeat.without_heartbeats(server.holds) if server and stuck else None
    report = Report(
        epoch=record.epoch if record else 0,
        intact=notes.intact,
        starts=notes.starts,
        serving=serving,
        followers=_followers(facts),
        holds="" if holds is None else str(holds),
        marker=facts.marker(server.holds) if server else 0,
        has_data=facts.process.has_data,
        needs_restart=upkeep.needs_restart,
        pending=f"{upkeep.problem} {problem}".strip(),
        refused=term.refusal.id if term.refusal else "",
        refusal=term.refusal.cause if term.refusal else "",
        repaired_by=notes.repaired_by,
        rescue=notes.rescue,
        unsafe_tables=unsafe_tables,
        archive=archive if facts.leading else None,
        link=link if facts.leading and facts.orders.source and server and not server.writable else None,
    )
    return PilotStatus(
        observed_generation=generation,
        role=role,
        state="Unrouted" if unrouted else wait.state,
        message=unrouted or wait.message,
        version=version,
        healthy=healthy and upkeep.current,
        failing=facts.process.failures > 0,
        report=msgspec.json.decode(msgspec.json.encode(report)),
    )


def _refuses(server: Server) -> bool:
    return server.offline and not server.gated


def _followers(facts: Facts) -> tuple[str, ...]:
    """Return, on the primary, the voters that acknowledge and are intact."""
    if not facts.leading or not facts.record:
        return ()
    return tuple(name for name in voters.acking(facts, facts.record) if facts.peers[name].intact)
