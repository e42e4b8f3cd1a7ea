"""The steps of each DatabaseOperation on a MySQL cluster."""

import pytest

from pilotage.cluster.plan.operations import active
from pilotage.engines.mysql.operator import plan
from tests.engines.mysql.operator.scene import (
    CLAIM_DELETING,
    EMPTY,
    LEAVING,
    NO_POD,
    NODE_DOWN,
    SICK,
    UNREADY,
    decided,
    name,
    operation,
    scene,
)

UUID = "3e11fa47-71ca-11e1-9e33-c80aa9429562"
ACCEPT = {"acceptDataLoss": True}
SWITCHING = [operation("switchover", intent={"from": name(0), "epoch": "5"})]
RESTARTING = [operation("restart", intent={name(n): name(n) for n in range(3)})]
RECOVERING = [operation("recover", ACCEPT, {"to": name(1), "epoch": "5"})]
RESTARTED = {"pod": {"uid": "new"}, "status": {"podUID": "new"}}
NEW_CLAIM = {"claim": {"uid": "new"}}


def replacing(ordinal):
    return [operation("replace", {"member": name(ordinal)}, {"claim": "claim"})]


def stuck(count, marker=5):
    report = {"holds": f"{UUID}:1-{count}", "marker": marker}
    return UNREADY | {"status": {"healthy": False, "state": "NoQuorum"}, "report": report}


CASES = {
    "switchover: intent first": (scene(ops=[operation("switchover")]), "OperationRunning"),
    "switchover: the order": (scene(ops=SWITCHING), "Switchover 0"),
    "switchover: done": (scene(primary=1, ops=SWITCHING), "OperationSucceeded"),
    "switchover: refused": (
        scene(ops=SWITCHING, m0={"report": {"refused": "op", "refusal": "no"}}),
        "OperationFailed",
    ),
    "switchover: another's refusal": (
        scene(ops=SWITCHING, m0={"report": {"refused": "roll", "refusal": "no"}}),
        "Switchover 0",
    ),
    "switchover: alone": (scene(1, ops=[operation("switchover")]), "OperationFailed"),
    "switchover: to a stranger": (
        scene(ops=[operation("switchover", {"to": "y-mysql-1"})]),
        "OperationFailed",
    ),
    "restart: intent first": (scene(ops=[operation("restart")]), "OperationRunning"),
    "restart: in turn": (scene(ops=RESTARTING), "RestartMember 2"),
    "restart: each once": (scene(ops=RESTARTING, m2=RESTARTED), "RestartMember 1"),
    "restart: gated": (scene(ops=RESTARTING, m2=RESTARTED | UNREADY), "MemberNotReady"),
    "restart: done": (scene(ops=RESTARTING, m0=RESTARTED, m1=RESTARTED, m2=RESTARTED), "OperationSucceeded"),
    "replace: intent first": (scene(ops=[operation("replace", {"member": name(1)})]), "OperationRunning"),
    "replace: the only copy": (scene(1, ops=[operation("replace", {"member": name(0)})]), "OperationFailed"),
    "replace: the claim": (scene(ops=replacing(1)), "DeleteVolume 1"),
    "replace: not without a primary": (scene(primary=None, ops=replacing(1)), "Electing"),
    "replace: the primary hands over": (scene(ops=replacing(0)), "Switchover 0"),
    "replace: a sick one beside another": (scene(ops=replacing(1), m1=SICK, m2=SICK), "DeleteVolume 1"),
    "replace: then the pod": (scene(ops=replacing(1), m1=CLAIM_DELETING), "RestartMember 1"),
    "replace: once": (scene(ops=replacing(1), m1=CLAIM_DELETING | LEAVING), "VolumeDeleting"),
    "replace: a new claim": (scene(ops=replacing(1), m1={"without": ("claim",)}), "CreateVolume 1"),
    "replace: which is not deleted": (scene(ops=replacing(1), m1=NEW_CLAIM | SICK), "Lagging"),
    "replace: done": (scene(ops=replacing(1), m1=NEW_CLAIM), "OperationSucceeded"),
    "recover: needless": (scene(ops=[operation("recover", ACCEPT)]), "OperationSucceeded"),
    "recover: no consent": (scene(primary=None, ops=[operation("recover")], m1=stuck(3)), "OperationFailed"),
    "recover: nobody is stuck": (scene(primary=None, ops=[operation("recover", ACCEPT)]), "OperationFailed"),
    "recover: the order": (scene(primary=None, ops=RECOVERING), "ForcePrimary 1"),
    "recover: once": (scene(primary=None, ops=RECOVERING, m1={"orders": {"forceEpoch": 5}}), "Recovering"),
    "recover: overtaken": (scene(primary=None, lease={"epoch": 6}, ops=RECOVERING), "OperationFailed"),
}


@pytest.mark.parametrize("case", CASES)
def test_operation(case):
    view, expected = CASES[case]
    assert decided(view) == expected


def test_the_replica_that_commits_depend_on_keeps_its_volume():
    assert decided(scene(ops=replacing(1), m2=SICK)) in ("MemberNeeded", "OperationFailed")


@pytest.mark.parametrize(("change", "forced"), [({}, False), (NODE_DOWN | LEAVING, True)])
def test_a_pod_is_deleted_by_force_only_if_its_node_is_gone(change, forced):
    assert plan.next_action(scene(ops=replacing(1), m1=CLAIM_DELETING | change)).now == forced


@pytest.mark.parametrize(
    ("second", "to", "chosen"),
    [(stuck(9), "", 2), (stuck(9, marker=4), "", 1), (stuck(9) | NODE_DOWN, "", 1), (stuck(9), name(1), 1)],
)
def test_recovery_goes_on_from_the_live_member_that_holds_most(second, to, chosen):
    ops = [operation("recover", ACCEPT | {"to": to})]
    view = scene(primary=None, ops=ops, m0=NO_POD, m1=stuck(3), m2=second)
    assert plan.next_action(view).status.intent == {"to": name(chosen), "epoch": "5"}


def test_repairs_go_first_then_what_runs_then_the_oldest():
    order = [RECOVERING[0], replacing(1)[0], RESTARTING[0], operation("switchover")]
    for start in range(len(order)):
        assert active((*reversed(order[start:]), operation("restart"))) is order[start]


@pytest.mark.parametrize("how", ["unusable", "surplus"])
def test_recovery_does_not_start_empty_beside_data(how):
    ops = [operation("recover", ACCEPT)]
    if how == "unusable":
        full = UNREADY | {
            "status": {"healthy": False, "failing": True, "state": "VolumeUnusable", "report": {}}
        }
        view = scene(primary=None, ops=ops, m0=EMPTY, m1=full, m2=full)
    else:
        view = scene(primary=None, spec={"replicas": 1}, ops=ops, m0=EMPTY, m1=NO_POD, m2=NO_POD)
    assert decided(view) == "OperationFailed"


def test_replace_does_not_trust_the_last_word_of_a_dead_primary():
    dead = (
        UNREADY
        | NODE_DOWN
        | {"status": {"healthy": False, "state": "AwaitingAcks"}, "report": {"serving": False}}
    )
    assert decided(scene(ops=replacing(1), m0=dead, m1=SICK, m2=SICK)) != "DeleteVolume 1"
