"""The reasons and advice that are given for a member that does not run."""

import msgspec
import pytest

from pilotage.api.pilot import Pilot
from pilotage.cluster.observe import diagnosis
from pilotage.cluster.plan import pools
from pilotage.cluster.view import Identity, Member, View
from pilotage.controller.result import Done, Wait
from pilotage.kube.views import Claim, Pod

UNBOUND = "0/3 nodes are available: pod has unbound immediate PersistentVolumeClaims."


def member(pod=(), report=None, claim=None):
    metadata = {"name": "m", "uid": "u", "annotations": {"kubectl.kubernetes.io/default-container": "mysql"}}
    spec = {"clusterID": "id", "tls": {"name": "t", "revision": "1"}}
    return Member(
        name="m",
        pod=msgspec.convert({"metadata": metadata, "status": dict(pod)}, Pod),
        pilot=report
        and msgspec.convert({"metadata": metadata, "spec": spec, "status": {"podUID": "u"} | report}, Pilot),
        claim=None if claim is None else msgspec.convert({"metadata": metadata, "spec": claim}, Claim),
    )


def unscheduled(message):
    return {
        "conditions": [
            {"type": "PodScheduled", "status": "False", "reason": "Unschedulable", "message": message}
        ]
    }


def waiting(name, reason, /, **ended):
    state = {"waiting": {"reason": reason, "message": "back-off 20s"}}
    return {"containerStatuses": [{"name": name, "state": state, "lastState": {"terminated": ended or None}}]}


@pytest.mark.parametrize(
    ("found", "reason", "words"),
    [
        (member(unscheduled(UNBOUND), claim={}), "Unschedulable", "there is no default one"),
        (
            member(unscheduled(UNBOUND), claim={"storageClassName": "a"}),
            "Unschedulable",
            "StorageClass a works",
        ),
        (member(unscheduled("1 Insufficient cpu"), claim={}), "Unschedulable", "Lower resources"),
        (member(unscheduled("1 had volume node affinity conflict")), "Unschedulable", "pilotage replace m"),
        (member(waiting("pilot", "ErrImagePull")), "ErrImagePull", "the pilot's image"),
        (member(waiting("mysql", "InvalidImageName")), "InvalidImageName", "Check version and image"),
        (member(waiting("mysql", "CreateContainerConfigError")), "CreateContainerConfigError", "Create what"),
        (
            member(waiting("mysql", "CrashLoopBackOff", reason="OOMKilled", exitCode=137)),
            "CrashLoopBackOff",
            "(OOMKilled). Raise resources.limits.memory",
        ),
        (
            member(waiting("exporter", "CrashLoopBackOff", reason="OOMKilled", exitCode=137)),
            "CrashLoopBackOff",
            "memory limit in podTemplate",
        ),
        (
            member({"phase": "Failed", "reason": "Evicted", "message": "Low on disk."}),
            "Evicted",
            "Low on disk.",
        ),
        (
            member(report={"state": "Starting", "ailments": {"crashes": 3, "crash": "OutOfMemoryError"}}),
            "CrashLoop",
            "heap",
        ),
    ],
)
def test_a_member_that_does_not_run(found, reason, words):
    wait = pools.why_unhealthy(found)
    assert (wait.reason, words in wait.message) == (reason, True), wait


def test_a_crash_loop_reads_the_same_through_the_kubelets_tries():
    ended = {"containerStatuses": [{"name": "mysql", "state": {"terminated": {"exitCode": 1}}}]}
    assert pools.why_unhealthy(member(ended)) == pools.why_unhealthy(
        member(waiting("mysql", "CrashLoopBackOff", exitCode=1))
    )


@pytest.mark.parametrize(
    ("problems", "why", "reason", "words"),
    [
        ({"disk": 90}, Done("Two voters."), "", "Two voters. The volume of m is 90% full."),
        ({"disk": 95}, Done(), "DiskNearlyFull", "95% full"),
        ({"disk": 95}, Wait("Cloning", "Copying."), "Cloning", "Copying. The volume of m"),
        (
            {"disk": 100, "diskError": "No space"},
            Wait("AwaitingAcks", "."),
            "DiskFull",
            "Last error: No space.",
        ),
        ({"disk": 100}, Wait("VolumeGrowing", "Growing."), "VolumeGrowing", "Growing."),
        ({"disk": 100}, Wait("InvalidSpec", "Bad."), "InvalidSpec", "Bad."),
        ({"crashes": 3, "crash": "it was ended by signal 9"}, Done(), "", "want of memory"),
        ({"crashes": 3, "crash": "x"}, Wait("NoQuorum", "No."), "NoQuorum", "No. The server of m comes up"),
    ],
)
def test_full_disks_and_crash_loops_explain_other_waits(problems, why, reason, words):
    view = View(cluster=None, identity=Identity("id"), members={"m": member(report={"ailments": problems})})
    found = diagnosis.explained(view, why)
    assert getattr(found, "reason", "") == reason
    assert words in (found.message if reason else found.remark)


def test_an_earlier_pods_problems_are_forgotten():
    members = {"m": member(report={"podUID": "earlier", "ailments": {"disk": 100}})}
    assert diagnosis.explained(View(cluster=None, identity=Identity("id"), members=members), Done()) == Done()


SERVING = {"healthy": True, "state": "Serving"}
OOM_KILLED = {"terminated": {"reason": "OOMKilled", "exitCode": 137}}


def test_the_last_report_of_a_pilot_that_was_killed_with_its_server_hides_nothing():
    dead = member({"containerStatuses": [{"name": "mysql", "state": OOM_KILLED}]}, SERVING)
    assert dead.pilot_dead and "(OOMKilled). Raise resources" in pools.why_unhealthy(dead).message
    again = member({"containerStatuses": [{"name": "mysql", "lastState": OOM_KILLED}]}, {"state": "Starting"})
    assert not again.pilot_dead and "(OOMKilled). Raise resources" in pools.why_unhealthy(again).message
    assert not member({"containerStatuses": [{"name": "sidecar", "state": OOM_KILLED}]}, SERVING).pilot_dead
