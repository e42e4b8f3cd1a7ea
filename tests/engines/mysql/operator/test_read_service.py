"""Which members the read Service selects."""

import pytest
from msgspec.structs import replace

from pilotage.api import meta
from pilotage.engines.mysql.operator import resources
from pilotage.kube import kinds
from tests.engines.mysql.operator.scene import SICK, scene


def selected(view, before="replica"):
    service = {(kinds.SERVICE, "x-mysql-replicas"): {"spec": {"selector": {meta.ROLE: before}}}}
    return resources.blueprint(replace(view, objects=view.objects | service)).endpoints[1].selector[meta.ROLE]


def test_the_primary_answers_only_while_no_replica_is_fit():
    assert selected(scene(1)) == selected(scene(m1=SICK, m2=SICK)) == "primary"
    assert selected(scene(m1=SICK), "primary") == selected(scene(), "primary") == "replica"


def test_a_replica_that_the_primary_has_lost_is_not_fit():
    assert selected(scene(m0={"report": {"followers": []}})) == "primary"


@pytest.mark.parametrize("before", ["primary", "replica"])
def test_nothing_changes_during_an_election(before):
    assert selected(scene(primary=None), before) == before
    assert selected(scene(primary=None, m0=SICK, m1=SICK, m2=SICK), before) == before
    assert selected(scene(m0={"report": {"serving": False}}), before) == before
