"""A cluster's phase and conditions."""

import msgspec
import pytest

from pilotage.api.cluster import Cluster
from pilotage.cluster.actions import RestartMember
from pilotage.cluster.engine import Assessment
from pilotage.cluster.status import status
from pilotage.cluster.view import Identity, View
from pilotage.controller.result import Done, Wait
from tests.cluster.parts import blueprint

DOWN = Wait("NoQuorum", "Too few.")


def full(outcome, last=None, now="now", **assessed):
    body = {"metadata": {"name": "x"}, "spec": {"version": "1.0"}, "status": last or {"phase": "Healthy"}}
    view = View(cluster=msgspec.convert(body, Cluster), identity=Identity("id"))
    assessment = Assessment(**{"unready": None, "well": True, "formed": True, "roles": {}} | assessed)
    return status.full(view, blueprint(), assessment, outcome, {}, now)


def true_conditions(new):
    return [condition["type"] for condition in new["conditions"] if condition["status"] == "True"]


@pytest.mark.parametrize(
    ("outcome", "assessed", "phase", "true"),
    [
        (Done(), {}, "Healthy", ["Ready", "Healthy"]),
        (RestartMember("Restarting.", "m"), {}, "Updating", ["Ready", "Progressing"]),
        (Wait("PodStarting", "."), {"well": False}, "Degraded", ["Ready", "Progressing"]),
        (DOWN, {"well": False, "unready": DOWN}, "Unavailable", ["Progressing"]),
        (DOWN, {"formed": False, "unready": DOWN}, "Creating", ["Progressing"]),
        (Wait("Paused", "."), {}, "Paused", ["Ready"]),
        (Wait("Stopped", "."), {"unready": DOWN}, "Stopped", []),
    ],
)
def test_phase_and_conditions(outcome, assessed, phase, true):
    new = full(outcome, **assessed)
    assert (new["phase"], true_conditions(new)) == (phase, true)
    assert new["conditions"][2]["reason"] == getattr(outcome, "reason", "Converged")


def test_a_transition_time_moves_only_with_its_condition():
    first = full(Done(), now="then")
    assert full(Done(), first) == first
    later = full(Wait("PodStarting", "."), first)
    assert [condition["lastTransitionTime"] for condition in later["conditions"]] == ["then", "now", "now"]


def test_a_status_without_a_view_keeps_the_identity_and_readiness():
    body = {"metadata": {"generation": 2}, "status": full(Done())}
    new = status.without_view(body, Wait("InvalidSpec", "."), "now")
    assert (new["clusterID"], new["observedGeneration"], true_conditions(new)) == (
        "id",
        2,
        ["Ready", "Progressing"],
    )
