"""Who may open an election, and who wins it.

Invariant: the winner holds every transaction that a client saw committed. Each such transaction is
with its primary and `acks` other voters. So one of any N - `acks` intact voters has it, and so has
the last primary. A member wins only if it holds all that those ballots hold.
"""

from pilotage.engines.mysql import heartbeat
from pilotage.engines.mysql.protocol import rollback
from pilotage.engines.mysql.protocol.facts import Facts, Server, Signal
from pilotage.engines.mysql.protocol.state import Term
from pilotage.engines.mysql.protocol.steps import Refuse, Step, Wait, Write
from pilotage.engines.mysql.record import CANNOT_COMMIT, Record

GRACE = 0.5  # For the ballots of voters that are up. One that is left out may need a repair.
OWN_SAY = 0.2
SETTLE = 0.5  # For a new route to spread.
BACKLOG = 1000  # Unapplied transactions that make an otherwise equal member the worse choice.
DEPOSED_TURN = 10  # Timeouts that a primary which could not commit leaves to the others.


def quorum(record: Record) -> int:
    return len(record.voters) - record.acks


def fenced(server: Server) -> bool:
    """It neither takes nor acknowledges writes, so what it holds can no longer grow."""
    return not (server.receiving or server.writable or server.beating)


def standing_aside(term: Term, facts: Facts) -> bool:
    """An old primary puts off what would slow the others, as long as they can commit without it."""
    record = facts.record
    if not record or facts.now - term.since >= SETTLE:
        return False
    return sum(peer.up for name, peer in facts.peers.items() if name in record.voters) > record.acks


def suspicion(term: Term, facts: Facts) -> str:
    """Why this follower would replace the primary, if it would."""
    primary = facts.primary
    if not primary:
        # If its pilot is there, that opens the election itself, and more writers would only collide.
        first_say = OWN_SAY if facts.record and facts.record.primary in facts.peers else 0
        gone = term.missed is not None and facts.now - term.missed >= first_say
        return "is gone" if gone or (not term.met and facts.now - term.since >= facts.orders.timeout) else ""
    assert primary.lead
    starved = facts.now - term.progressed >= facts.orders.timeout
    return CANNOT_COMMIT if primary.lead.stalled and starved and term.acking is not None else ""


def depose(facts: Facts, record: Record, mine: Signal, cause: str) -> Step:
    """Open an election, but only with enough voters to win it and to commit afterwards."""
    agreed = [each for each in _voters(facts, record, mine).values() if each.suspects == record.epoch]
    intact, commit = sum(each.intact for each in agreed), record.acks + 1
    if mine.suspects and intact >= quorum(record) and len(agreed) >= commit:
        return Write(record.opened(f"{record.primary} {cause}"))
    return Wait(
        "NoQuorum",
        f"The primary {record.primary} {cause}, as seen from here. Replacing it takes "
        f"{max(quorum(record), commit)} voters that agree, {quorum(record)} of them intact; "
        f"there are {len(agreed)}, {intact} intact.",
    )


def choice(term: Term, facts: Facts, record: Record, mine: Signal) -> str | Wait:
    """The member that should win the open election, or why there is none yet."""
    voters = _voters(facts, record, mine)
    ballots = {name: each for name, each in voters.items() if each.ballot == record.epoch}
    waited = facts.now - term.since
    if waited < GRACE and any(each.up for name, each in voters.items() if name not in ballots):
        return Wait("Electing", f"Collecting ballots for epoch {record.epoch}.", urgent=True)
    sound = {
        name: ballot
        for name, ballot in ballots.items()
        if not rollback.lacks_its_own(ballot.uuid, ballot.holds, ballots.values())
    }
    fit = [
        name
        for name, ballot in sound.items()
        if ballot.able and _may_win(facts, record, ballot, sound, voters)
    ]
    if not fit:
        return _deadlock(record, sound)
    ranked = sorted(fit, key=lambda name: _rank(facts, record, name, ballots[name]))
    if waited < facts.orders.timeout:
        return ranked[0]
    return _overdue(term, facts, record, ranked, ballots)


def _overdue(term: Term, facts: Facts, record: Record, ranked: list[str], ballots: dict[str, Signal]) -> str:
    """The choice once the best member has had the timeout: the first to have applied its relay log.

    Any member that is fit is safe. One that is ready may be unable to reach the API,
    so the next has its turn a timeout later.
    """
    ready = [name for name in ranked if ballots[name].holds <= ballots[name].executed]
    if facts.me in ready and term.applied_since is not None:
        turn = DEPOSED_TURN if facts.me == record.deposed != ranked[0] else ready.index(facts.me)
        if facts.now - term.applied_since >= turn * facts.orders.timeout:
            return facts.me
    if ready and ready[0] != record.deposed:
        return ready[0]
    # It goes offline, since a reader's lock may be what holds up its applier.
    return facts.me if facts.me in ranked and facts.me not in ready else ranked[0]


def elect(term: Term, facts: Facts, record: Record, server: Server, mine: Signal) -> Step:
    chosen = choice(term, facts, record, mine)
    if isinstance(chosen, Wait):
        return chosen
    if chosen != facts.me:
        return Wait("Electing", f"{chosen} is the choice for epoch {record.epoch}.")
    if not server.offline:
        return Refuse()
    if left := (server.holds - server.executed).count():
        # Rounded up, so that the message changes seldom.
        unit = 10 ** max(1, len(str(left)) - 1)
        message = f"Applying its relay log, to become the primary: up to {-(-left // unit) * unit:,} transactions left."
        return Wait("Applying", message, urgent=left <= BACKLOG)
    return Write(
        record.amended(primary=facts.me, run=facts.process.run, last=facts.me, last_uuid=server.uuid)
    )


def _voters(facts: Facts, record: Record, mine: Signal) -> dict[str, Signal]:
    return {name: each for name, each in (facts.peers | {facts.me: mine}).items() if name in record.voters}


def _may_win(
    facts: Facts, record: Record, candidate: Signal, ballots: dict[str, Signal], voters: dict[str, Signal]
) -> bool:
    if not record.last:  # No primary was ever named, so nothing was acknowledged.
        return True
    covered = {name: ballot for name, ballot in ballots.items() if covers(facts, candidate, ballot)}
    last = covered.get(record.last)
    confirmed = len(covered) == len(ballots) and _all_reported(record, ballots, voters)
    if last and last.uuid == record.last_uuid and (last.intact or confirmed):
        return True
    return sum(ballot.intact for ballot in covered.values()) >= quorum(record)


def _all_reported(record: Record, ballots: dict[str, Signal], voters: dict[str, Signal]) -> bool:
    """If so, the others' ballots show whatever the last primary's volume may have forgotten."""
    return all(name in ballots or (name in voters and not voters[name].has_data) for name in record.voters)


def covers(facts: Facts, candidate: Signal, other: Signal) -> bool:
    """What an older marker holds beyond a newer one was never committed."""
    ours, theirs = facts.marker(candidate.holds), facts.marker(other.holds)
    return ours > theirs or (ours == theirs and heartbeat.excluded(other.holds) <= candidate.holds)


def _rank(facts: Facts, record: Record, name: str, ballot: Signal) -> tuple[object, ...]:
    """Lowest first: whoever holds most, then whoever is wanted and quick. A deposed primary comes last."""
    return (
        name == record.deposed,
        -facts.marker(ballot.holds),
        -heartbeat.excluded(ballot.holds).count(),
        name != record.prefer,
        ballot.leaving or name in facts.orders.avoid or name not in facts.orders.voters,
        (ballot.holds - ballot.executed).count() > BACKLOG,
        name,
    )


def _deadlock(record: Record, ballots: dict[str, Signal]) -> Wait:
    intact = [name for name, each in ballots.items() if each.intact]
    missing = [name for name in record.voters if name not in ballots]
    last = f"the last primary {record.last} with its data, or " if record.last_uuid else ""
    if record.last in ballots and ballots[record.last].uuid == record.last_uuid:
        last = f"every voter, as the volume of {record.last} may have gone back in time, or "
    return Wait(
        "NoQuorum",
        f"No election is safe: it takes {last}{quorum(record)} intact voters of which one holds and can "
        f"apply all that the others hold. Intact: {', '.join(sorted(intact)) or 'none'}. "
        f"Missing: {', '.join(missing) or 'none'}.",
    )
