"""Take one rule out of the protocol, and the simulation must find a lost write."""

import contextlib

import pytest
from msgspec.structs import replace

from pilotage.engines.mysql.protocol import decide, electing, leading, rollback, steps, voters
from tests.sim import faults, schedule
from tests.sim.invariants import LostWrite, Violation


def fence(patch):
    """A voter casts its ballot, and goes on acknowledging."""
    follow_or_vote = decide._follow_or_vote

    def unfenced(state, facts, server, signal):
        voting = facts.record and not facts.record.primary
        return follow_or_vote(state, facts, replace(server, receiving=False) if voting else server, signal)

    patch(electing, "is_fenced", lambda server: True)
    patch(decide, "_follow_or_vote", unfenced)


def quorum(patch):
    """An election makes do with one intact voter fewer."""
    patch(electing, "quorum", lambda record: max(1, len(record.voters) - record.acks - 1))


def marker(patch):
    """Clients are let in with no marker acknowledged."""
    patch(leading, "marked", lambda facts, record, server: True)


def intact(patch):
    """Every voter says that it is intact."""
    signal = decide._signal
    patch(decide, "_signal", lambda term, facts: replace(signal(term, facts), intact=True))


def pod(patch):
    """A volume is trusted by the node's boot ID alone."""
    reopened = rollback.reopened
    patch(
        rollback, "reopened", lambda notes, **now: reopened(notes, **now | {"pod": "", "reported_starts": 0})
    )


def every_voter(patch):
    """A last primary that is not intact wins with voters missing."""
    patch(electing, "_all_reported", lambda record, ballots, voters: True)


def shut_out(patch):
    """A voter is unlisted while it can still acknowledge."""
    change = voters.change

    def trusting(term, facts, record, server):
        step = change(term, facts, record, server)
        if isinstance(step, steps.ShutOut):
            return change(term, facts, record, replace(server, shut_out=(*server.shut_out, step.member)))
        return step

    patch(voters, "change", trusting)


def commit_first(patch):
    """The record changes before a commit has proved the change."""
    patch(voters, "proven", lambda term: True)


RESIZING = (faults.resize, faults.resize, faults.starve_replicas, faults.starve_replicas, faults.crash_pilot)
CASES = [
    (fence, (faults.pause_pilot, faults.cut_one_way), 3),
    (quorum, faults.CRASHES, 3),
    (marker, faults.CRASHES, 3),
    (intact, faults.LOST_STATE, 3),
    (pod, faults.SNAPSHOTS, 3),
    (every_voter, faults.SNAPSHOTS, 3),
    (shut_out, RESIZING, 4),
    (commit_first, RESIZING, 4),
]


def first_loss(kinds, size):
    for seed in range(1, 5000):
        with contextlib.suppress(Violation):
            try:
                schedule.run(seed, kinds, size)
            except LostWrite:
                return seed
    return None


@pytest.mark.parametrize(("remove", "kinds", "size"), CASES, ids=[case[0].__name__ for case in CASES])
def test_a_write_is_lost_without(remove, kinds, size, monkeypatch):
    remove(monkeypatch.setattr)
    seed = first_loss(kinds, size)
    assert seed is not None
    monkeypatch.undo()
    schedule.run(seed, kinds, size)  # The rule is all that was missing.
