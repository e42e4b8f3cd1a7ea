"""Diagnosis of why a member does not run, or soon will not, with advice on what a user can do about it."""

import re
from typing import Any

from msgspec import Struct

from pilotage.api import meta
from pilotage.api.pilot import DISK_FULL, DISK_STEPS
from pilotage.api.reasons import Reason
from pilotage.cluster.view import Member, View
from pilotage.controller.result import Done, Wait
from pilotage.kube.views import ContainerStatus, Pod

_PILOT_INIT_CONTAINER = "pilot"
START_ADVICE = (
    "Revert the last change of config or image. If its data is damaged, run `pilotage replace {name}`."
)
_MEMORY_ADVICE = "Raise resources.limits.memory, or lower the caches and connections in config."
# A full disk does not replace these reasons: the spec is not being applied, or the fix is under way.
_OUTRANK_DISK_PROBLEMS = (
    *(
        Reason.INVALID_SPEC,
        Reason.NAME_CLASH,
        Reason.SECRET_UNUSABLE,
        Reason.REFUSED,
        Reason.FAILED,
        Reason.PAUSED,
        Reason.STOPPED,
        Reason.STOPPING,
    ),
    *(
        Reason.VOLUME_GROWING,
        Reason.VOLUME_DELETING,
        Reason.VOLUME_CANNOT_SHRINK,
        Reason.VOLUMES_LOST,
        Reason.RESTORE_FAILED,
    ),
)
_SCHEDULER_NOISE = re.compile(r"\. (no new claims to deallocate|preemption:|not found$).*")
_VOLUME_AFFINITY_ADVICE = (
    "Its volume ties it to a node or zone: see that it may run there, or run `pilotage replace {name}`."
)
_SCHEDULING_ADVICE = {  # By words in the scheduler's message. The first match wins.
    "Insufficient": "Lower resources, or add a node that has room.",
    "PersistentVolume's node affinity": _VOLUME_AFFINITY_ADVICE,
    "volume node affinity": _VOLUME_AFFINITY_ADVICE,
    "affinity": "Change the nodeSelector or affinity in podTemplate, or label a node to match.",
    "unschedulable": "Uncordon a node.",
    "taint": "Add a toleration in podTemplate, or fix the tainted nodes.",
    "scheduling gates": "Remove its schedulingGates.",
}


class Trouble(Struct, frozen=True):
    """One diagnosis: a reason code, what is wrong, and what a user can do."""

    reason: str
    message: str
    advice: str
    error: str = ""  # In the words of the server, or of whatever else failed.
    container: str = ""  # The container whose log says more.

    @property
    def wait(self) -> Wait:
        """The diagnosis as a Wait, with all of its parts in one message."""
        error = f"Last error: {sentence(self.error)}" if self.error else ""
        return Wait(self.reason, " ".join(filter(None, (sentence(self.message), error, self.advice))))


def sentence(text: str) -> str:
    """Return the text with exactly one full stop at its end."""
    return f"{text.rstrip('. ')}."


def of_pod(member: Member) -> Trouble | None:
    """Return what keeps a member's pod from running, as far as the pod and its claim tell."""
    name, pod = member.name, member.pod
    if not pod:
        return None
    if refusal := pod.unscheduled:
        cause = _SCHEDULER_NOISE.sub("", refusal.message)
        return Trouble(refusal.reason, f"{name} cannot run: {cause}", _scheduling_advice(member, cause))
    if pod.status.phase == "Failed":
        advice = "Its StatefulSet makes a new pod. If that fails too, look at the node."
        return Trouble(
            pod.status.reason or Reason.POD_FAILED, f"{name} has failed: {pod.status.message}", advice
        )
    return next(filter(None, (_of_container(name, pod, container) for container in pod.containers)), None)


def of_dead_node(name: str, node: str) -> Trouble:
    """Diagnose a member whose node is not ready, with the remedies from the least costly on.

    Its pod is never forced out, since a node that is only cut off may still write to the volume. The taint is
    a person's word that it does not, on which Kubernetes deletes the pod and detaches the volume.
    """
    taint = f"kubectl taint node {node} node.kubernetes.io/out-of-service=nodeshutdown:NoExecute"
    advice = (
        f"If it comes back, so does the member. Once you know that it is powered off, `{taint}` frees the pod and "
        f"its volume for another node. Only if the volume is lost with the node, run `pilotage replace {name}`."
    )
    return Trouble(Reason.NODE_NOT_READY, f"The node {node} of {name} is not ready", advice)


def _scheduling_advice(member: Member, refusal: str) -> str:
    claim = member.claim
    if claim and claim.status.phase == "Pending" and ("unbound" in refusal or "olume" in refusal):
        if not (wanted := claim.spec.storage_class_name):
            return "Its claim has no StorageClass, as there is no default one: set storage.className."
        return (
            f"Its claim is not bound: see that the StorageClass {wanted} works, or change storage.className."
        )
    advice = next((advice for words, advice in _SCHEDULING_ADVICE.items() if words in refusal), "")
    return advice.format(name=member.name) or "Change resources or podTemplate, or add a node that fits."


def _of_container(name: str, pod: Pod, container: ContainerStatus) -> Trouble | None:
    """Return why a container exits or cannot be created, or None if it has no such problem."""
    ended = container.state.terminated
    waiting = container.stuck
    if (ended and ended.exit_code) or (
        waiting and waiting.reason in (Reason.CRASH_LOOP_BACK_OFF, "RunContainerError")
    ):
        return of_exit(name, pod, container)
    if not waiting:
        return None
    if "Image" not in waiting.reason:
        advice = "Create what it names, or correct podTemplate."
    elif container.name == _PILOT_INIT_CONTAINER:
        advice = "That is the pilot's image: install Pilotage from a registry that nodes can use, then delete the pod."
    elif container.name == _server_container(pod):
        advice = "Check version and image, and the imagePullSecrets in podTemplate."
    else:
        advice = "Check its image and the imagePullSecrets in podTemplate."
    return Trouble(
        waiting.reason, f"{name} cannot run: container {container.name}: {waiting.message}", advice
    )


def of_exit(name: str, pod: Pod, container: ContainerStatus) -> Trouble:
    """Diagnose a container that keeps exiting.

    Kubernetes' own message is left out: it counts down to the next try, and would change the status each
    time.
    """
    ended = container.state.terminated or container.last_state.terminated
    is_server = container.name == _server_container(pod)
    reason = container.stuck.reason if container.stuck else Reason.CRASH_LOOP_BACK_OFF
    which = f"The container {container.name} of {name}"
    if not ended:
        return Trouble(reason, f"{which} keeps exiting", f"See `kubectl describe pod {name}`.")
    if ended.reason == "OOMKilled":
        advice = _MEMORY_ADVICE if is_server else "Raise its memory limit in podTemplate."
        return Trouble(reason, f"{which} was killed for want of memory (OOMKilled)", advice)
    if ended.reason in ("StartError", "ContainerCannotRun"):
        if is_server:
            advice = "Check its image, and its command, mounts and user in podTemplate."
        else:
            advice = "Check its command, mounts and user in podTemplate."
        return Trouble(reason, f"{which} cannot be started", advice, ended.message[:400])
    advice = f"See `kubectl logs {name} -c {container.name} --previous`."
    if not is_server and container.name != _PILOT_INIT_CONTAINER:
        advice += " It comes from podTemplate: fix or remove it there."
    return Trouble(reason, f"{which} exited with status {ended.exit_code}", advice, container=container.name)


def _server_container(pod: Pod) -> str:
    return pod.metadata.annotations.get(meta.DEFAULT_CONTAINER, "")


def of_last_run(member: Member) -> str:
    """Return a remark if the server's container last ran out of memory, or "".

    Under cgroup v2 the kernel kills the pilot with its server, so the new pilot cannot report that.
    """
    container = member.pod.server if member.pod else None
    ended = container.last_state.terminated if container else None
    if not ended or ended.reason != "OOMKilled":
        return ""
    return f"Its last run was killed for want of memory (OOMKilled). {_MEMORY_ADVICE}"


def of_disk(member: Member) -> Trouble | None:
    """Return a diagnosis if the pilot reports that the member's volume is full, or nearly so."""
    report = member.report
    if not report or not report.ailments or not (used := report.ailments.disk):
        return None
    volume = f"The volume of {member.name}"
    error = report.ailments.disk_error
    remedy = "See the condition VolumesCanGrow" if report.volume else "Raise storage.size"
    if used == DISK_FULL:
        advice = f"{remedy}: it goes on by itself once there is room. Never delete its files by hand."
        error = error or (report.message if report.failing else "")
        return Trouble(Reason.DISK_FULL, f"{volume} is full", advice, error)
    return Trouble(Reason.DISK_NEARLY_FULL, f"{volume} is {used}% full", f"{remedy}, or delete data.", error)


def of_crashes(member: Member) -> Trouble | None:
    """Return a diagnosis if the pilot reports that its server starts and then dies, again and again."""
    problems = member.report.ailments if member.report else None
    if not problems or not problems.crashes:
        return None
    advice = (
        f"See `kubectl logs {member.name}`. If its data is damaged, run `pilotage replace {member.name}`."
    )
    if "OutOfMemory" in problems.crash:
        advice = "Raise resources.limits.memory, which the heap follows."
    elif problems.crash.endswith(("signal 9", "status 137")):
        advice = f"That is how the kernel ends a process for want of memory. {_MEMORY_ADVICE}"
    message = f"The server of {member.name} comes up and dies again, {problems.crashes} times so far"
    return Trouble(Reason.CRASH_LOOP, message, advice, problems.crash)


def explained(view: View[Any], why: Wait | Done) -> Wait | Done:
    """Return an engine's outcome with what is known of full disks and crash loops.

    The engine cannot be relied on to name them: a full disk shows as all kinds of waits, or as none, and a
    server in a crash loop looks healthy between its crashes.
    """
    if isinstance(why, Wait):
        return outage(view, why)
    used, disk = _fullest_disk(view)
    if disk and used >= DISK_STEPS[-1]:
        return disk.wait
    remarks = [trouble.wait.message for trouble in (disk, _first_crash_loop(view)) if trouble]
    return Done(" ".join([why.remark, *remarks]).strip())


def outage(view: View[Any], why: Wait) -> Wait:
    """Return a wait with its likely cause: a full disk replaces it, and lesser problems are appended to it."""
    used, disk = _fullest_disk(view)
    if why.reason in _OUTRANK_DISK_PROBLEMS:
        return why
    if disk and used == DISK_FULL:
        return disk.wait
    troubles = [disk if used >= DISK_STEPS[-1] else None, _first_crash_loop(view)]
    remarks = [trouble.wait.message for trouble in troubles if trouble]
    unsaid = [remark for remark in remarks if remark not in why.message]
    return Wait(why.reason, " ".join([why.message, *unsaid]))


def _fullest_disk(view: View[Any]) -> tuple[int, Trouble | None]:
    """Return how full the fullest volume is, in percent, and its diagnosis."""
    found = (
        (member.report.ailments.disk, of_disk(member))
        for member in view.members.values()
        if member.report and member.report.ailments
    )
    return max(found, key=lambda pair: pair[0], default=(0, None))


def _first_crash_loop(view: View[Any]) -> Trouble | None:
    return next(filter(None, map(of_crashes, view.members.values())), None)
