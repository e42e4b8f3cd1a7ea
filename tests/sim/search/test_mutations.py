"""Take one guard out of the operator, and a story that otherwise ends well must break an invariant."""

import pytest
from msgspec.structs import replace

from pilotage.engines.search.operator import briefing, leaving, rolling
from pilotage.engines.search.operator.state import State
from tests.sim.search import accidents, invariants, scenarios
from tests.sim.search.world import SearchWorld


def drain_check(patch):
    patch(leaving, "_emptied", lambda *_: None)


def voting_exclusion(patch):
    patch(leaving, "unvote", lambda *_: None)


def restart_gate(patch):
    patch(rolling, "_gate", lambda *_: None)


def serial_check(patch):
    patch(State, "survey", property(lambda state: state.latest))


def bootstrap_once(patch):
    """The masters are always told to form a cluster."""
    orders_for = briefing.orders_for
    patch(
        briefing,
        "orders_for",
        lambda state, member: replace(orders_for(state, member), bootstrap=state.masters),
    )


CASES = [
    (drain_check, scenarios.resize_data, invariants.TurnedRed),
    (drain_check, accidents.shrink_past_a_dead_node, invariants.LostDocuments),
    (voting_exclusion, scenarios.resize_masters, invariants.LostQuorum),
    (restart_gate, accidents.roll_beside_a_dead_master, invariants.LostQuorum),
    (restart_gate, accidents.slow_recovery, invariants.TurnedRed),
    (serial_check, accidents.second_drain_with_old_reports, invariants.TurnedRed),
    (bootstrap_once, accidents.lost_quorum, invariants.SecondCluster),
]


@pytest.mark.parametrize(("remove", "story", "violation"), CASES, ids=lambda each: each.__name__)
def test_an_invariant_breaks_without(remove, story, violation, monkeypatch):
    remove(monkeypatch.setattr)
    with pytest.raises(violation):
        SearchWorld().play(story)
