"""The operator's next action, for each state of a MySQL cluster."""

import pytest
from msgspec.structs import replace

from pilotage.api import meta
from pilotage.engines.mysql import record
from pilotage.engines.mysql.operator import plan, resources, validation
from pilotage.kube import kinds
from tests.engines.mysql.operator.scene import (
    CLAIM_DELETING,
    CORDONED,
    EMPTY,
    FAILING,
    LEAVING,
    NO_POD,
    NODE_DOWN,
    OLD,
    PENDING,
    SICK,
    UNANSWERED,
    UNREADY,
    decided,
    scene,
)

ONE, THREE = {"replicas": 1}, {"replicas": 3}
CONFIG = {"config": {"max_connections": 9}}
CONFIGURED = {"orders": {"settings": {"max_connections": ["9"]}}}
STATIC = {"report": {"needsRestart": ["max_connections"]}}
BIGGER, FAST = {"storage": {"size": "2Gi"}}, {"storage": {"size": "1Gi", "className": "fast"}}
UNBOUND = {"claim_status": {"phase": "Pending"}}
ASKED_2GI = {"claim_spec": {"resources": {"requests": {"storage": "2Gi"}}}}
DEMOTED = scene().members["x-mysql-0"].pod.metadata.annotations | {meta.DEMOTE: "true"}
DEMOTE = {"pod": {"annotations": DEMOTED}}
NO_QUORUM = UNREADY | {"status": {"healthy": False, "state": "NoQuorum"}}


def handover(order_id):
    patience = {"patience": 600} if order_id == "roll" else {}
    return {"orders": {"handover": {"id": order_id, "epoch": 5, **patience}}}


CASES = {
    "converged": (scene(), "Done"),
    # Providing.
    "volumes come first": (replace(scene(), members={}, objects={}), "CreateVolume 0"),
    "then the pool": (replace(scene(), objects={}), "CreateNodePool 3"),
    "a new member's volume before its pod": (scene(spec={"replicas": 5}), "CreateVolume 3"),
    "scale up": (scene(5, pods=3, voters=3, m3=NO_POD, m4=NO_POD), "Scale 5"),
    "never onto a dying volume": (scene(4, pods=3, voters=3, m3=NO_POD | CLAIM_DELETING), "VolumeDeleting"),
    "version before scale": (scene(5, pods=3, voters=3, spec={"version": "8.4.3"}), "UpdateVersion 3"),
    "new pod spec": (scene(spec={"port": 3307}), "UpdateNodePool 3"),
    "a series keeps its patch release": (scene(ran="8.4.0"), "Done"),
    "downgrade": (scene(spec={"version": "8.4.0"}), "DowngradeRefused"),
    "skipped major": (scene(spec={"version": "10.0.0"}), "UpgradeSkipsMajor"),
    # Stopping.
    "stop": (scene(spec={"stopped": True}), "Scale 0"),
    "stopping": (scene(spec={"stopped": True}, pods=0), "Stopping"),
    "stopped deletes nothing": (
        scene(2, spec=ONE | {"stopped": True}, pods=0, voters=1, m0=NO_POD, m1=NO_POD),
        "Stopped",
    ),
    "every voter starts again": (scene(spec=ONE, pods=0, m0=NO_POD, m1=NO_POD, m2=NO_POD), "Scale 3"),
    # Volumes.
    "grow": (scene(spec=BIGGER), "GrowVolume 0"),
    "grow with no primary": (scene(spec=BIGGER, primary=None), "GrowVolume 0"),
    "growing": (scene(1, spec=BIGGER, m0=ASKED_2GI), "VolumeGrowing"),
    "no smaller": (scene(m1=ASKED_2GI), "VolumeCannotShrink"),
    "a bound claim keeps its class": (scene(spec=FAST), "VolumeClassDiffers"),
    "an unbound one is made anew": (scene(spec=FAST, m2=UNBOUND), "DeleteVolume 2"),
    "unless it names a volume": (
        scene(spec=FAST, m2=UNBOUND | {"claim_spec": {"volumeName": "pv"}}),
        "VolumeClassDiffers",
    ),
    # Shrinking.
    "voters keep their pods": (scene(5, spec=THREE), "ChangingVoters"),
    "a primary that is to go hands over": (scene(spec=ONE, primary=2), "Switchover 2"),
    "unlisted pods go": (scene(5, spec=THREE, voters=3), "Scale 3"),
    "one at a time": (scene(5, spec=THREE, voters=4), "Scale 4"),
    "not on old orders": (scene(5, spec=THREE, voters=3, m0=UNANSWERED), "OrdersPending"),
    "not without a primary": (scene(spec=ONE, voters=1, pods=1, primary=None, m2=NO_POD), "Electing"),
    "not with a lost record": (
        scene(spec=ONE, voters=0, primary=None, lease={"epoch": 0}, pods=1, m1=NO_POD, m2=NO_POD),
        "Scale 3",
    ),
    "no volume goes before its pod": (scene(2, spec=ONE, voters=1, pods=1, m1=LEAVING), "MemberLeaving"),
    "then the volume": (scene(2, spec=ONE, voters=1, pods=1, m1=NO_POD), "DeleteVolume 1"),
    "then the Pilot": (scene(2, spec=ONE, voters=1, pods=1, m1=NO_POD | CLAIM_DELETING), "RemovePilot 1"),
    "shrink before roll": (scene(5, spec=THREE, voters=3, m1=OLD), "Scale 3"),
    # Rolling.
    "highest replica first": (scene(primary=2, m0=OLD, m1=OLD, m2=OLD), "RestartMember 1"),
    "the primary hands over": (scene(m0=OLD), "Switchover 0"),
    "once": (scene(m0=OLD | handover("roll")), "SwitchingOver"),
    "and says what it waits for": (
        scene(m0=OLD | handover("roll") | {"status": {"state": "HandoverPostponed"}}),
        "HandoverPostponed",
    ),
    "and is not restarted if it cannot": (
        scene(m0=OLD | handover("roll") | {"report": {"refused": "roll", "refusal": "no"}}),
        "SwitchoverRefused",
    ),
    "a lone member just restarts": (scene(1, m0=OLD), "RestartMember 0"),
    "the unwell one first": (scene(m1=OLD | SICK, m2=OLD), "RestartMember 1"),
    "gate: another is sick": (scene(m1=OLD, m2=SICK), "Lagging"),
    "gate: another is stopping": (scene(m1=OLD, m2=OLD | LEAVING), "PodStopping"),
    "gate: another has no pod": (scene(m1=OLD, m2=NO_POD), "PodMissing"),
    "gate: an earlier pod's report": (scene(m1=OLD, m2={"status": {"podUID": "earlier"}}), "PodStarting"),
    "gate: an earlier epoch's report": (scene(m1=OLD, m2={"report": {"epoch": 4}}), "NotFollowing"),
    "gate: the primary does not hear it": (
        scene(m1=OLD, m0={"report": {"followers": ["x-mysql-1"]}}),
        "NotFollowing",
    ),
    "gate: another has not answered": (scene(m1=OLD, m2=UNANSWERED), "OrdersPending"),
    "gate: it has not answered": (scene(m1=OLD | UNANSWERED), "OrdersPending"),
    "gate: acks are changing": (scene(5, lease={"acks": 1}, m1=OLD), "ChangingVoters"),
    "gate: no primary": (scene(primary=None, m1=OLD), "Electing"),
    # Settings.
    "one member at a time": (scene(spec=CONFIG), "Configure 2"),
    "dynamic ones restart nobody": (scene(spec=CONFIG, m2=CONFIGURED), "Configure 1"),
    "static ones restart it first": (scene(spec=CONFIG, m2=CONFIGURED | STATIC), "RestartMember 2"),
    "refused ones go no further": (
        scene(spec=CONFIG, m2=CONFIGURED | {"report": {"pending": "no"}}),
        "OrdersRefused",
    ),
    "nor do fatal ones": (scene(spec=CONFIG, m2=CONFIGURED | FAILING), "StartFailed"),
    # A member that does not run is updated whatever the health of the others.
    "reverted settings": (scene(primary=None, m1=SICK, m2=CONFIGURED | FAILING), "Configure 2"),
    "reverted pod spec": (scene(primary=None, m1=SICK, m2=OLD | PENDING), "RestartMember 2"),
    "a current pod is left to start": (scene(m2=PENDING), "PodStarting"),
    # Handovers.
    "demote": (scene(m0=DEMOTE), "Switchover 0"),
    "demoted": (scene(primary=1, m0=DEMOTE), "ClearDemote 0"),
    "cordon": (scene(m0=CORDONED), "Switchover 0"),
    "nowhere better": (scene(m0=CORDONED, m1=CORDONED, m2=CORDONED), "Done"),
    "a roll keeps its order until it is answered": (
        scene(m0=OLD | UNANSWERED | handover("roll")),
        "OrdersPending",
    ),
    "a spent order": (scene(m1=handover("roll")), "WithdrawOrder 1"),
    "a spent force, even of a blank record": (scene(m0={"orders": {"forceEpoch": 0}}), "WithdrawOrder 0"),
    # Reasons.
    "no quorum": (scene(primary=None, m0=NO_POD, m2=NO_QUORUM), "NoQuorum"),
    "node down": (scene(m1=UNREADY | NODE_DOWN), "NodeNotReady"),
}


@pytest.mark.parametrize("case", CASES)
def test_next_action(case):
    view, expected = CASES[case]
    assert decided(view) == expected


@pytest.mark.parametrize(
    ("ran", "claims", "epoch"), [("", False, 1), ("", True, 0), ("8.4.2", False, 0), ("8.4.2", True, 0)]
)
def test_a_missing_record_is_a_fresh_start_only_with_no_sign_of_data(ran, claims, epoch):
    view = scene(ran=ran)
    view = replace(view, objects={}, members=view.members if claims else {})
    assert record.read(dict(resources.blueprint(view).records)[kinds.LEASE]).epoch == epoch


def test_a_member_that_cannot_clone_takes_corrected_settings():
    bad = EMPTY | {
        "orders": {"settings": {"typo": ["1"]}},
        "status": {"healthy": False, "state": "CloneBackoff"},
    }
    forming = UNREADY | {"status": {"healthy": False, "state": "Forming"}, "report": {"serving": False}}
    view = scene(voters=1, lease={"formed": False}, m0=forming, m1=bad, m2=bad)
    assert decided(view).startswith("Configure")


def test_a_crashing_sidecar_does_not_take_working_members_down_together():
    crashing = {"name": "exporter", "state": {"waiting": {"reason": "CrashLoopBackOff"}}}
    side = OLD | {"pod_status": {"conditions": [], "containerStatuses": [crashing]}}
    gone = side | {"pod": OLD["pod"] | LEAVING["pod"]}
    assert not decided(scene(m0=side, m1=gone, m2=side)).startswith("RestartMember")


def test_a_roll_does_not_free_the_only_volume_for_deletion():
    assert decided(scene(1, m0=OLD | CLAIM_DELETING)) != "RestartMember 0"


def test_a_tmpdir_that_an_earlier_release_accepted_restarts_nothing_and_is_named():
    view = scene(spec={"config": {"tmpdir": "/tmp"}})
    assert validation.problems(view.cluster) == []
    assert "config.tmpdir has no effect" in plan.next_action(view).remark
