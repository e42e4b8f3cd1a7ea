"""When a MySQL cluster can spare a member."""

import pytest

from pilotage.engines.mysql.operator.state import State
from tests.engines.mysql.operator.scene import LEAVING, NO_POD, SICK, UNANSWERED, scene

REFUSES = {"report": {"pending": "MySQL refuses the user 'app'."}}
APPLYING = {"status": {"healthy": False}}  # As a pilot reports while it carries out new orders.


@pytest.mark.parametrize("member", ["m0", "m1"])
@pytest.mark.parametrize("change", [REFUSES, UNANSWERED, APPLYING])
def test_orders_that_are_not_carried_out_block_no_eviction(member, change):
    assessment = State(scene(**{member: change})).assess()
    assert (assessment.well, assessment.can_spare) == (False, True)


@pytest.mark.parametrize("member", ["m0", "m1"])
@pytest.mark.parametrize("change", [SICK, LEAVING, NO_POD, {"report": {"epoch": 4}}])
def test_a_member_that_is_out_of_service_does(member, change):
    assert State(scene(**{member: change})).assess().can_spare is False


def test_so_does_a_replica_that_the_primary_does_not_hear():
    assert State(scene(m0={"report": {"followers": ["x-mysql-1"]}})).assess().can_spare is False
