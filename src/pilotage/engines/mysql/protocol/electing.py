"""Who may open an election, and who wins it.

When the primary fails, the replicas hold different amounts of what it wrote, and some may be unreachable. A
voter's ballot is its signal once it is fenced: it says what the voter holds, which can no longer grow. A
voter is intact if it cannot have forgotten anything that it acknowledged.

Invariant: the winner holds every transaction that a client saw committed. Each such transaction is with its
primary and `acks` other voters. So one of any N - `acks` intact voters has it, and so has the last primary. A
member wins only if it holds every write in those ballots that may have been committed (see `covers`).

Example: a, b and c vote and `acks` is 1, so the quorum is 2. The primary a dies just after b has acknowledged
transaction 100. b holds 1-100, and c holds 1-99. b holds all that both ballots hold, and wins. With c's
ballot alone nobody wins, and rightly, as 100 would be lost. If b is not intact, it may have acknowledged 101
and forgotten it, so the election waits for a.

`choice` picks the winner. It leaves out ballots whose volume went back in time, and members that cannot apply
what they hold. `_may_win` says which of the rest are safe, and `_rank` which of those is best. If the best has not won
by the timeout, `_overdue_choice` gives the others a turn. Pilots may then disagree, which is safe: only one write
to the record succeeds.
"""

from pilotage.engines.mysql import heartbeat
from pilotage.engines.mysql.protocol import rollback
from pilotage.engines.mysql.protocol.facts import Facts, Server, Signal
from pilotage.engines.mysql.protocol.state import Term
from pilotage.engines.mysql.protocol.steps import Gate, Refuse, Step, Wait, Write
from pilotage.engines.mysql.record import CANNOT_COMMIT, Record

BALLOT_GRACE = 0.5  # Seconds to wait for voters that are up. One that is left out may need a repair.
# The same for the successor in a switchover. Its ballot can take a second while the old primary ends semi-sync.
SUCCESSOR_GRACE = 2.0
PRIMARY_HEAD_START = 0.2  # Seconds left to a failed primary's own pilot to open the election.
ROUTE_SETTLE = 0.5  # Seconds for a new route to spread.
LARGE_BACKLOG = 1000  # Unapplied transactions that make an otherwise equal member the worse choice.
DEPOSED_TURN = 10  # Timeouts that a primary which could not commit leaves to the others.


def quorum(record: Record) -> int:
    """Return how many intact voters it takes to be sure that one of them holds each committed write."""
    return len(record.voters) - record.acks


def is_fenced(server: Server) -> bool:
    """Whether the server neither takes nor acknowledges writes, so that what it holds can no longer grow."""
    return not (server.receiving or server.writable or server.beating)


def should_stand_aside(term: Term, facts: Facts) -> bool:
    """Whether an old primary should put off work that would slow the others' election.

    It does so only briefly, and only if they can commit without it.
    """
    record = facts.record
    if not record or facts.now - term.since >= ROUTE_SETTLE:
        return False
    return sum(peer.up for name, peer in facts.peers.items() if name in record.voters) > record.acks


def suspicion(term: Term, facts: Facts) -> str:
    """Return why this follower would replace the primary, or "" if it would not."""
    primary = facts.primary
    if not primary:
        # If its pilot is there, that opens the election itself, and more writers would only collide.
        head_start = PRIMARY_HEAD_START if facts.record and facts.record.primary in facts.peers else 0
        gone = term.primary_lost_at is not None and facts.now - term.primary_lost_at >= head_start
        never_heard = not term.primary_seen and facts.now - term.since >= facts.orders.timeout
        return "is gone" if gone or never_heard else ""
    assert primary.lead
    starved = facts.now - term.progressed >= facts.orders.timeout
    return CANNOT_COMMIT if primary.lead.stalled and starved and term.acking is not None else ""


def depose(facts: Facts, record: Record, mine: Signal, cause: str) -> Step:
    """Open an election, but only with enough voters to win it and to commit afterwards."""
    agreed = [voter for voter in _voters(facts, record, mine).values() if voter.suspects == record.epoch]
    intact = sum(voter.intact for voter in agreed)
    needed_to_commit = record.acks + 1
    if mine.suspects and intact >= quorum(record) and len(agreed) >= needed_to_commit:
        return Write(record.opened(f"{record.primary} {cause}"))
    return Wait(
        "NoQuorum",
        f"The primary {record.primary} {cause}, as seen from here. Replacing it takes "
        f"{max(quorum(record), needed_to_commit)} voters that agree, {quorum(record)} of them intact; "
        f"{len(agreed)} agree so far, {intact} of them intact.",
    )


def choice(term: Term, facts: Facts, record: Record, mine: Signal) -> str | Wait:
    """Return the member that should win the open election, or a `Wait` that says why there is none yet."""
    voters = _voters(facts, record, mine)
    ballots = {name: voter for name, voter in voters.items() if voter.ballot == record.epoch}
    waited = facts.now - term.since
    awaited = [name for name, voter in voters.items() if voter.up and name not in ballots]
    if awaited and waited < (SUCCESSOR_GRACE if record.prefer in awaited else BALLOT_GRACE):
        return Wait("Electing", f"Collecting ballots for epoch {record.epoch}.", urgent=True)
    credible = {
        name: ballot
        for name, ballot in ballots.items()
        if not rollback.lacks_own_writes(ballot.uuid, ballot.holds, ballots.values())
    }
    eligible = [
        name
        for name, ballot in credible.items()
        if ballot.able and _may_win(facts, record, ballot, credible, voters)
    ]
    if not eligible:
        return _no_safe_winner(record, credible)
    ranked = sorted(eligible, key=lambda name: _rank(facts, record, name, ballots[name]))
    if waited < facts.orders.timeout:
        return ranked[0]
    return _overdue_choice(term, facts, record, ranked, ballots)


def _overdue_choice(
    term: Term, facts: Facts, record: Record, ranked: list[str], ballots: dict[str, Signal]
) -> str:
    """Choose the first to have applied its relay log, once the best member has had the timeout.

    Any eligible member is safe. One that is ready may be unable to reach the API, so the next has its turn a
    timeout later.
    """
    ready = [name for name in ranked if ballots[name].holds <= ballots[name].executed]
    if facts.me in ready and term.applied_since is not None:
        deposed = facts.me == record.deposed and facts.me != ranked[0]
        turn = DEPOSED_TURN if deposed else ready.index(facts.me)
        if facts.now - term.applied_since >= turn * facts.orders.timeout:
            return facts.me
    if ready and ready[0] != record.deposed:
        return ready[0]
    # Choosing itself takes it offline in `elect`, since a reader's lock may be what holds up its applier.
    return facts.me if facts.me in ranked and facts.me not in ready else ranked[0]


def elect(term: Term, facts: Facts, record: Record, server: Server, mine: Signal) -> Step:
    """Return this member's step in an open election. The winner gates clients, applies all, and names itself."""
    chosen = choice(term, facts, record, mine)
    collecting = isinstance(chosen, Wait) and chosen.state == "Electing"
    if server.gated and chosen != facts.me and not collecting:
        return Refuse()
    if isinstance(chosen, Wait):
        return chosen
    if chosen != facts.me:
        return Wait("Electing", f"Waiting for {chosen} to become the primary of epoch {record.epoch}.")
    if not server.offline:
        return Gate(cut=True)
    if left := (server.holds - server.executed).count():
        # Rounded up, so that the message changes seldom.
        unit = 10 ** max(1, len(str(left)) - 1)
        rounded = (left + unit - 1) // unit * unit
        message = f"Applying its relay log, to become the primary: up to {rounded:,} transactions left."
        return Wait("Applying", message, urgent=left <= LARGE_BACKLOG)
    return Write(
        record.amended(primary=facts.me, run=facts.process.run, last=facts.me, last_uuid=server.uuid)
    )


def _voters(facts: Facts, record: Record, mine: Signal) -> dict[str, Signal]:
    return {
        name: signal for name, signal in (facts.peers | {facts.me: mine}).items() if name in record.voters
    }


def _may_win(
    facts: Facts, record: Record, candidate: Signal, ballots: dict[str, Signal], voters: dict[str, Signal]
) -> bool:
    """Whether the candidate surely holds every committed write: it covers the last primary, or a quorum."""
    if not record.last:  # No primary was ever named, so nothing was acknowledged.
        return True
    covered = {name: ballot for name, ballot in ballots.items() if covers(facts, candidate, ballot)}
    last = covered.get(record.last)
    confirmed = len(covered) == len(ballots) and _all_reported(record, ballots, voters)
    if last and last.uuid == record.last_uuid and (last.intact or confirmed):
        return True
    return sum(ballot.intact for ballot in covered.values()) >= quorum(record)


def _all_reported(record: Record, ballots: dict[str, Signal], voters: dict[str, Signal]) -> bool:
    """Whether the others' ballots show whatever the last primary's volume may have forgotten.

    Every voter that has data must have cast one. If that volume may be a snapshot, those with no data must
    be fewer than `acks`, or they may be the only ones that acknowledged a write which it lacks.
    """
    silent = [name for name in record.voters if name not in ballots]
    empty = all(name in voters and not voters[name].has_data for name in silent)
    moved = record.last in ballots and ballots[record.last].moved
    return empty and not (moved and 0 < record.acks <= len(silent))


def covers(facts: Facts, candidate: Signal, other: Signal) -> bool:
    """Whether the candidate holds every write of the other's that may have been committed.

    A newer marker settles it: what the other holds beyond that was never committed.
    """
    ours, theirs = facts.marker(candidate.holds), facts.marker(other.holds)
    return ours > theirs or (ours == theirs and heartbeat.without_heartbeats(other.holds) <= candidate.holds)


def _rank(facts: Facts, record: Record, name: str, ballot: Signal) -> tuple[object, ...]:
    """Return a sort key, best first: who holds most, then who is wanted and quick. A deposed primary is last."""
    return (
        name == record.deposed,
        -facts.marker(ballot.holds),
        -heartbeat.without_heartbeats(ballot.holds).count(),
        name != record.prefer,
        ballot.leaving or name in facts.orders.avoid or name not in facts.orders.voters,
        (ballot.holds - ballot.executed).count() > LARGE_BACKLOG,
        name,
    )


def _no_safe_winner(record: Record, ballots: dict[str, Signal]) -> Wait:
    intact = [name for name, ballot in ballots.items() if ballot.intact]
    missing = [name for name in record.voters if name not in ballots]
    last = f"the last primary {record.last} with its data, or " if record.last_uuid else ""
    if record.last in ballots and ballots[record.last].uuid == record.last_uuid:
        last = f"every voter with its data, as the volume of {record.last} may have gone back in time, or "
    return Wait(
        "NoQuorum",
        f"No election is safe: it takes {last}{quorum(record)} intact voters of which one holds and can "
        f"apply all that the others hold. Intact: {', '.join(sorted(intact)) or 'none'}. "
        f"Missing: {', '.join(missing) or 'none'}.",
    )
