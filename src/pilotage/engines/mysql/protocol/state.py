"""What a pilot remembers between decisions: timers, counts of retries, and the progress of heartbeats.

`Facts` show one moment, but some decisions depend on how long something has been so, or how often it was
tried.

Invariant: none of this needs to outlive the pilot. What safety needs after a restart is in the `Notes`.

Example: the primary sends a heartbeat at second 10, and `remember_step` sets `unacked_since` to 10. If the
heartbeat commits, `remember_facts` clears that. If nothing moves and the timeout is 3 s, the primary is
`stalled` from second 13.
"""

from msgspec import Struct
from msgspec.structs import replace

from pilotage import backoff
from pilotage.engines.mysql import heartbeat
from pilotage.engines.mysql.gtid import GtidSet
from pilotage.engines.mysql.protocol import steps
from pilotage.engines.mysql.protocol.facts import Facts, Server

RESET_REPAIRS_AFTER = 10.0  # Seconds of keeping up, after which earlier repairs no longer count.
FORGET_AFTER = 2  # Starts of the applier, after which its relay log is blamed.


class Retries(Struct, frozen=True):
    """How often something has been tried, and when last, for exponential back-off."""

    count: int = 0
    at: float = 0.0

    def again(self, now: float) -> "Retries":
        return Retries(self.count + 1, now)

    def due(self, now: float, first_pause: float, longest_pause: float) -> bool:
        """Whether the pause since the last try is over. It doubles with each try."""
        if not self.count:
            return True
        return now - self.at >= backoff.pause(self.count, first_pause, longest_pause)


class HandoverAttempt(Struct, frozen=True, kw_only=True):
    """A handover in progress."""

    id: str
    to: str
    since: float
    probe: int = 0  # A heartbeat whose round trip measures the successor's lag.
    probed_at: float = 0.0
    # When each stage began.
    rerouted_at: float | None = None  # The successor was asked to take the write Service.
    routed_at: float | None = None  # It was heard to have done so.
    drained_at: float | None = None  # Idle sessions began to be closed.
    closed_at: float | None = None  # The primary decided to stop taking writes.


class HandoverRefusal(Struct, frozen=True):
    """A handover that was given up, and why."""

    id: str
    cause: str
    at: float


class Term(Struct, frozen=True, kw_only=True):
    """What a pilot remembers only until the epoch, its primary, or this member's run of mysqld changes."""

    key: tuple[int, str, str] = (0, "", "")
    since: float = 0.0  # When the term began.
    # As a follower.
    primary_seen: bool = False  # The primary was heard leading.
    primary_lost_at: float | None = None  # When it stopped being heard.
    acking: bool | None = None  # Whether this member attached as a voter. None until it has attached.
    attaches: Retries = Retries()
    gates: Retries = Retries()
    holds: GtidSet | None = None
    progressed: float = 0.0  # When `holds` last changed.
    # Set while it lacks GTIDs that the primary has purged: they arrive before this heartbeat, or never.
    gap: int = 0
    # In an election.
    applied_since: float | None = None  # Since when it has had nothing left to apply.
    # As the primary.
    issued: int = 0  # The number of the last heartbeat sent.
    confirmed: int = 0  # And of the last that committed.
    beats: Retries = Retries()  # Since the last was confirmed, or the followers changed.
    unacked_since: float | None = None  # Since when a heartbeat has waited with nothing moving.
    progress: int = 0  # `Server.progress`, as last seen.
    links: tuple[tuple[str, str], ...] = ()  # The name and run of each attached follower.
    guard: tuple[int, tuple[str, ...]] = (0, ())  # What commits wait for, and who is shut out.
    proof: int = 0  # The first heartbeat under that guard.
    amending: tuple[int, int] = (0, 0)  # The record against which a write may still be on its way.
    heard: dict[str, tuple[str, int]] = {}  # Sent as `Lead.heard`.
    postponed_since: float | None = None  # Since when a handover has waited for long-running work.
    attempt: HandoverAttempt | None = None
    refusal: HandoverRefusal | None = None

    @property
    def rerouting(self) -> bool:
        return self.attempt is not None and self.attempt.rerouted_at is not None

    @property
    def draining(self) -> bool:
        return self.attempt is not None and self.attempt.drained_at is not None

    @property
    def closing(self) -> bool:
        return self.attempt is not None and self.attempt.closed_at is not None


class ProtocolState(Struct, frozen=True, kw_only=True):
    """The present term, and the history of repairs, which outlasts it."""

    term: Term = Term()
    repairs: Retries = Retries()  # Of the applier.
    clones: Retries = Retries()
    unrepairable_uuid: str = ""  # The UUID of data on which the applier was given up.


def remember_facts(state: ProtocolState, facts: Facts) -> ProtocolState:
    """Return the state, brought up to date with what was just observed."""
    record, server = facts.record, facts.server
    key = (record.epoch, record.primary, facts.process.run) if record else (0, "", facts.process.run)
    term = state.term if state.term.key == key else Term(key=key, since=facts.now)
    if not server:
        return replace(state, term=term, repairs=Retries())
    if facts.leading:
        return ProtocolState(term=_as_primary(term, facts, server))
    if facts.process.mute:  # That it received nothing meanwhile says nothing of the primary.
        term = replace(term, progressed=facts.now)
    if server.holds != term.holds:
        term = replace(
            term, holds=server.holds, progressed=facts.now, attaches=replace(term.attaches, count=0)
        )
    if record and not record.primary:
        term = _in_election(term, facts, server)
    if term.primary_seen and term.primary_lost_at is None and not facts.primary:
        term = replace(term, primary_lost_at=facts.now)
    if primary := facts.primary:
        if not term.primary_seen or term.primary_lost_at is not None:
            term = replace(term, primary_seen=True, primary_lost_at=None)
        assert primary.lead
        gap = 0 if primary.lead.purged <= server.holds else term.gap or primary.lead.issued + 1
        if gap != term.gap:
            term = replace(term, gap=gap)
        keeping_up = (
            server.applying and primary.lead.issued - heartbeat.latest(server.executed, primary.uuid) <= 2
        )
        if keeping_up and facts.now - max(state.repairs.at, state.clones.at) > RESET_REPAIRS_AFTER:
            return ProtocolState(term=term)
    return replace(state, term=term)


def _in_election(term: Term, facts: Facts, server: Server) -> Term:
    if not server.holds <= server.executed:
        return replace(term, applied_since=None)
    return replace(term, applied_since=facts.now) if term.applied_since is None else term


def _as_primary(term: Term, facts: Facts, server: Server) -> Term:
    """Update the primary's view of its heartbeats and its followers."""
    confirmed = heartbeat.latest(server.executed, server.uuid)
    issued = max(term.issued, confirmed)
    links = tuple(sorted((name, peer.run) for name, peer in facts.peers.items() if peer.link == term.key[0]))
    guard = (server.need, server.shut_out)
    heard = {
        name: known if (known := term.heard.get(name)) and known[0] == peer.run else (peer.run, issued + 1)
        for name, peer in facts.peers.items()
    }
    unacked_since = term.unacked_since
    if confirmed >= issued and facts.marker(server.executed) == term.key[0]:
        unacked_since = None
    elif confirmed > term.confirmed:
        unacked_since = facts.now
    elif unacked_since is not None and server.progress != term.progress and not stalled(term, facts):
        unacked_since = facts.now  # It is busy with a large commit.
    fresh = confirmed > term.confirmed or links != term.links
    return replace(
        term,
        issued=issued,
        confirmed=confirmed,
        beats=Retries(0, term.beats.at) if fresh else term.beats,
        unacked_since=unacked_since,
        progress=server.progress,
        links=links,
        guard=guard,
        proof=term.proof if guard == term.guard else issued + 1,
        heard=heard,
    )


def remember_step(state: ProtocolState, step: steps.Step, facts: Facts) -> ProtocolState:
    """Return the state once this step is attempted, whether or not it works."""
    term, now = state.term, facts.now
    match step:
        case steps.Write(record) if facts.leading and facts.record and record.epoch == facts.record.epoch:
            return replace(state, term=replace(term, amending=facts.record.order))
        case steps.Beat() | steps.Mark():
            issued = step.number if isinstance(step, steps.Beat) else term.issued
            since = now if term.unacked_since is None else term.unacked_since
            return replace(
                state, term=replace(term, issued=issued, beats=term.beats.again(now), unacked_since=since)
            )
        case steps.Attach(acking):
            return replace(state, term=replace(term, acking=acking, attaches=term.attaches.again(now)))
        case steps.Gate():
            return replace(state, term=replace(term, gates=term.gates.again(now)))
        case steps.Apply() | steps.Forget():
            return replace(state, repairs=state.repairs.again(now))
        case steps.Clone():
            server = facts.server
            unrepairable_uuid = (
                server.uuid if server and applier_beyond_repair(state, server) else state.unrepairable_uuid
            )
            return replace(state, clones=state.clones.again(now), unrepairable_uuid=unrepairable_uuid)
    return state


def applier_beyond_repair(state: ProtocolState, server: Server) -> bool:
    """Whether the applier fails even on a fresh relay log, so that only a clone can help.

    The answer outlives an abandoned clone. Otherwise the member would acknowledge the next marker, and so let
    in the clients whose commits block its next clone.
    """
    tried = state.repairs.count > FORGET_AFTER + (0 if server.applier_error else 1)
    return server.uuid == state.unrepairable_uuid or (server.channel and not server.applying and tried)


def stalled(term: Term, facts: Facts) -> bool:
    """Whether the primary has neither committed nor come closer to it for the timeout."""
    return term.unacked_since is not None and facts.now - term.unacked_since >= facts.orders.timeout
