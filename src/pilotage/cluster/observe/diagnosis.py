"""Why a member does not run, or soon will not, and what a person can do about it."""

import re
from typing import Any

from msgspec import Struct

from pilotage.api.pilot import DISK_FULL, DISK_STEPS
from pilotage.cluster.view import Member, View
from pilotage.controller.result import Done, Wait
from pilotage.kube.views import ContainerStatus, Pod

INJECTOR = "pilot"
START_ADVICE = (
    "Revert the last change of config or image. If its data is damaged, run `pilotage replace {name}`."
)
_SERVER = "kubectl.kubernetes.io/default-container"
_MEMORY = "Raise resources.limits.memory, or lower the caches and connections in config."
# These say more than the state of a disk does: the spec is held, or the cure is under way.
_BEFORE_DISKS = (
    *("InvalidSpec", "NameClash", "SecretUnusable", "Refused", "Failed", "Paused", "Stopped", "Stopping"),
    *("VolumeGrowing", "VolumeDeleting", "VolumeCannotShrink", "VolumesLost", "RestoreFailed"),
)
_AFTERTHOUGHTS = re.compile(r"\. (no new claims to deallocate|preemption:|not found$).*")  # The scheduler's.
_TIED = "Its volume ties it to a node or zone: see that it may run there, or run `pilotage replace {name}`."
_SCHEDULING = {
    "Insufficient": "Lower resources, or add a node that has room.",
    "PersistentVolume's node affinity": _TIED,
    "volume node affinity": _TIED,
    "affinity": "Change the nodeSelector or affinity in podTemplate, or label a node to match.",
    "unschedulable": "Uncordon a node.",
    "taint": "Add a toleration in podTemplate, or mend the tainted nodes.",
    "scheduling gates": "Remove its schedulingGates.",
}


class Trouble(Struct, frozen=True):
    reason: str
    message: str
    advice: str
    error: str = ""  # In the words of the server, or of whatever else failed.
    container: str = ""  # The one whose log says more.

    @property
    def wait(self) -> Wait:
        error = f"Last error: {sentence(self.error)}" if self.error else ""
        return Wait(self.reason, " ".join(filter(None, (sentence(self.message), error, self.advice))))


def sentence(text: str) -> str:
    return f"{text.rstrip('. ')}."


def of_pod(member: Member) -> Trouble | None:
    """What keeps its pod from running, as far as the pod and its claim tell."""
    name, pod = member.name, member.pod
    if not pod:
        return None
    if refusal := pod.unscheduled:
        cause = _AFTERTHOUGHTS.sub("", refusal.message)
        return Trouble(refusal.reason, f"{name} cannot run: {cause}", _placing(member, cause))
    if pod.status.phase == "Failed":
        advice = "Its StatefulSet makes a new pod. If that fails too, look at the node."
        return Trouble(pod.status.reason or "PodFailed", f"{name} has failed: {pod.status.message}", advice)
    return next(filter(None, (_of_container(name, pod, each) for each in pod.containers)), None)


def _placing(member: Member, refusal: str) -> str:
    claim = member.claim
    if claim and claim.status.phase == "Pending" and ("unbound" in refusal or "olume" in refusal):
        if not (wanted := claim.spec.storage_class_name):
            return "Its claim has no StorageClass, as there is no default one: set storage.className."
        return (
            f"Its claim is not bound: see that the StorageClass {wanted} works, or change storage.className."
        )
    advice = next((advice for words, advice in _SCHEDULING.items() if words in refusal), "")
    return advice.format(name=member.name) or "Change resources or podTemplate, or add a node that fits."


def _of_container(name: str, pod: Pod, container: ContainerStatus) -> Trouble | None:
    ended, waiting = container.state.terminated, container.stuck
    if (ended and ended.exit_code) or (
        waiting and waiting.reason in ("CrashLoopBackOff", "RunContainerError")
    ):
        return of_exit(name, pod, container)
    if not waiting:
        return None
    if "Image" not in waiting.reason:
        advice = "Create what it names, or mend podTemplate."
    elif container.name == INJECTOR:
        advice = "That is the pilot's image: install Pilotage from a registry that nodes can use, then delete the pod."
    elif container.name == _server(pod):
        advice = "Check version and image, and the imagePullSecrets in podTemplate."
    else:
        advice = "Check its image and the imagePullSecrets in podTemplate."
    return Trouble(
        waiting.reason, f"{name} cannot run: container {container.name}: {waiting.message}", advice
    )


def of_exit(name: str, pod: Pod, container: ContainerStatus) -> Trouble:
    """A container that keeps ending. Without Kubernetes' message, which counts down to the next try."""
    ended, own = container.state.terminated or container.last_state.terminated, container.name == _server(pod)
    reason = container.stuck.reason if container.stuck else "CrashLoopBackOff"
    which = f"The container {container.name} of {name}"
    if not ended:
        return Trouble(reason, f"{which} keeps ending", f"See `kubectl describe pod {name}`.")
    if ended.reason == "OOMKilled":
        advice = _MEMORY if own else "Raise its memory limit in podTemplate."
        return Trouble(reason, f"{which} was killed for want of memory (OOMKilled)", advice)
    if ended.reason in ("StartError", "ContainerCannotRun"):
        advice = f"Check its {'image, and its ' * own}command, mounts and user in podTemplate."
        return Trouble(reason, f"{which} cannot be started", advice, ended.message[:400])
    advice = f"See `kubectl logs {name} -c {container.name} --previous`."
    advice += (
        "" if own or container.name == INJECTOR else " It comes from podTemplate: mend or remove it there."
    )
    return Trouble(reason, f"{which} exited with status {ended.exit_code}", advice, container=container.name)


def _server(pod: Pod) -> str:
    return pod.metadata.annotations.get(_SERVER, "")


def of_disk(member: Member) -> Trouble | None:
    report = member.report
    if not report or not report.ailments or not (used := report.ailments.disk):
        return None
    volume, error = f"The volume of {member.name}", report.ailments.disk_error
    if used == DISK_FULL:
        advice = (
            "Raise storage.size: it goes on by itself once there is room. Never delete its files by hand."
        )
        error = error or (report.message if report.failing else "")
        return Trouble("DiskFull", f"{volume} is full", advice, error)
    return Trouble(
        "DiskNearlyFull", f"{volume} is {used}% full", "Raise storage.size, or delete data.", error
    )


def of_crashes(member: Member) -> Trouble | None:
    ailments = member.report.ailments if member.report else None
    if not ailments or not ailments.crashes:
        return None
    advice = (
        f"See `kubectl logs {member.name}`. If its data is damaged, run `pilotage replace {member.name}`."
    )
    if "OutOfMemory" in ailments.crash:
        advice = "Raise resources.limits.memory, which the heap follows."
    elif ailments.crash.endswith(("signal 9", "status 137")):
        advice = f"That is how the kernel ends a process for want of memory. {_MEMORY}"
    message = f"The server of {member.name} comes up and dies again, {ailments.crashes} times so far"
    return Trouble("CrashLoop", message, advice, ailments.crash)


def explained(view: View[Any], why: Wait | Done) -> Wait | Done:
    """A full disk shows as all kinds of waits, or as none. A server that dies again and again is well between."""
    if isinstance(why, Wait):
        return outage(view, why)
    used, disk = _fullest(view)
    if disk and used >= DISK_STEPS[-1]:
        return disk.wait
    remarks = [each.wait.message for each in (disk, _crashing(view)) if each]
    return Done(" ".join([why.remark, *remarks]).strip())


def outage(view: View[Any], why: Wait) -> Wait:
    used, disk = _fullest(view)
    if why.reason in _BEFORE_DISKS:
        return why
    if disk and used == DISK_FULL:
        return disk.wait
    more = (each.wait.message for each in (disk if used >= DISK_STEPS[-1] else None, _crashing(view)) if each)
    return Wait(why.reason, " ".join([why.message, *(each for each in more if each not in why.message)]))


def _fullest(view: View[Any]) -> tuple[int, Trouble | None]:
    found = (
        (each.report.ailments.disk, of_disk(each))
        for each in view.members.values()
        if each.report and each.report.ailments
    )
    return max(found, key=lambda pair: pair[0], default=(0, None))


def _crashing(view: View[Any]) -> Trouble | None:
    return next(filter(None, map(of_crashes, view.members.values())), None)
