"""What a pilot remembers between decisions. None of it needs to outlive the pilot."""

from msgspec import Struct
from msgspec.structs import replace

from pilotage.engines.mysql import heartbeat
from pilotage.engines.mysql.gtid import GtidSet
from pilotage.engines.mysql.protocol import steps
from pilotage.engines.mysql.protocol.facts import Facts, Server

WELL_AFTER = 10.0  # Seconds of keeping up, after which earlier repairs no longer count.
FORGET_AFTER = 2  # Starts of the applier, after which its relay log is blamed.


class Tries(Struct, frozen=True):
    """Attempts at something that keeps failing."""

    count: int = 0
    at: float = 0.0

    def again(self, now: float) -> "Tries":
        return Tries(self.count + 1, now)

    def due(self, now: float, first: float, most: float) -> bool:
        return not self.count or now - self.at >= min(first * 2.0 ** min(self.count - 1, 30), most)


class Attempt(Struct, frozen=True, kw_only=True):
    """A handover in progress."""

    id: str
    to: str
    since: float
    probe: int = 0  # A heartbeat whose round trip measures the successor's lag.
    probed_at: float = 0.0
    closed_at: float | None = None


class Refusal(Struct, frozen=True):
    id: str
    cause: str
    at: float


class Term(Struct, frozen=True, kw_only=True):
    """Forgotten whenever the epoch, its primary, or this member's run changes."""

    key: tuple[int, str, str] = (0, "", "")
    since: float = 0.0
    # As a follower.
    met: bool = False  # The primary was heard leading.
    missed: float | None = None  # Since when it has not been.
    acking: bool | None = None  # How this member attached, if it did.
    attaches: Tries = Tries()
    holds: GtidSet | None = None
    progressed: float = 0.0  # When `holds` last changed.
    gap: int = 0  # It lacks what the primary has purged. By this heartbeat that has come, or never will.
    # In an election.
    applied_since: float | None = None  # Since when it has had nothing left to apply.
    # As the primary.
    issued: int = 0
    confirmed: int = 0
    beats: Tries = Tries()  # Since the last was confirmed, or the followers changed.
    unacked_since: float | None = None  # Since when a heartbeat has waited with nothing moving.
    progress: int = 0
    links: tuple[tuple[str, str], ...] = ()
    guard: tuple[int, tuple[str, ...]] = (0, ())  # What commits wait for, and who is shut out.
    proof: int = 0  # The first heartbeat under that guard.
    amending: tuple[int, int] = (0, 0)  # The record against which a write may still be on its way.
    heard: dict[str, tuple[str, int]] = {}
    attempt: Attempt | None = None
    refusal: Refusal | None = None

    @property
    def closing(self) -> bool:
        return self.attempt is not None and self.attempt.closed_at is not None


class ProtocolState(Struct, frozen=True, kw_only=True):
    term: Term = Term()
    repairs: Tries = Tries()  # Of the applier.
    clones: Tries = Tries()
    condemned: str = ""  # The UUID of data on which the applier was given up.


def remember(mind: ProtocolState, facts: Facts) -> ProtocolState:
    """The mind, brought up to date with what was just observed."""
    record, server = facts.record, facts.server
    key = (record.epoch, record.primary, facts.process.run) if record else (0, "", facts.process.run)
    term = mind.term if mind.term.key == key else Term(key=key, since=facts.now)
    if not server:
        return replace(mind, term=term, repairs=Tries())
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
    if term.met and term.missed is None and not facts.primary:
        term = replace(term, missed=facts.now)
    if primary := facts.primary:
        term = term if term.met and term.missed is None else replace(term, met=True, missed=None)
        assert primary.lead
        gap = 0 if primary.lead.purged <= server.holds else term.gap or primary.lead.issued + 1
        term = term if gap == term.gap else replace(term, gap=gap)
        keeping_up = (
            server.applying and primary.lead.issued - heartbeat.latest(server.executed, primary.uuid) <= 2
        )
        if keeping_up and facts.now - max(mind.repairs.at, mind.clones.at) > WELL_AFTER:
            return ProtocolState(term=term)
    return replace(mind, term=term)


def _in_election(term: Term, facts: Facts, server: Server) -> Term:
    if not server.holds <= server.executed:
        return replace(term, applied_since=None)
    return replace(term, applied_since=facts.now) if term.applied_since is None else term


def _as_primary(term: Term, facts: Facts, server: Server) -> Term:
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
        beats=Tries(0, term.beats.at) if fresh else term.beats,
        unacked_since=unacked_since,
        progress=server.progress,
        links=links,
        guard=guard,
        proof=term.proof if guard == term.guard else issued + 1,
        heard=heard,
    )


def after(mind: ProtocolState, step: steps.Step, facts: Facts) -> ProtocolState:
    """The mind once this step is attempted, whether or not it works."""
    term, now = mind.term, facts.now
    match step:
        case steps.Write(record) if facts.leading and facts.record and record.epoch == facts.record.epoch:
            return replace(mind, term=replace(term, amending=facts.record.order))
        case steps.Beat() | steps.Mark():
            issued = step.number if isinstance(step, steps.Beat) else term.issued
            since = now if term.unacked_since is None else term.unacked_since
            return replace(
                mind, term=replace(term, issued=issued, beats=term.beats.again(now), unacked_since=since)
            )
        case steps.Attach(acking):
            return replace(mind, term=replace(term, acking=acking, attaches=term.attaches.again(now)))
        case steps.Apply() | steps.Forget():
            return replace(mind, repairs=mind.repairs.again(now))
        case steps.Clone():
            server = facts.server
            condemned = server.uuid if server and incurable(mind, server) else mind.condemned
            return replace(mind, clones=mind.clones.again(now), condemned=condemned)
    return mind


def incurable(mind: ProtocolState, server: Server) -> bool:
    """The applier fails even on a fresh relay log.

    The verdict outlives an abandoned clone. Otherwise the member would acknowledge the next marker, and
    so let in the clients whose commits block its next clone.
    """
    tried = mind.repairs.count > FORGET_AFTER + (0 if server.applier_error else 1)
    return server.uuid == mind.condemned or (server.channel and not server.applying and tried)


def stalled(term: Term, facts: Facts) -> bool:
    """For the timeout, the primary has neither committed nor come closer to it."""
    return term.unacked_since is not None and facts.now - term.unacked_since >= facts.orders.timeout
