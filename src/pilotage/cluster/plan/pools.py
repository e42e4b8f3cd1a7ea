"""Decisions about pools, volumes and versions that every engine makes alike."""

from pilotage.api import meta, units
from pilotage.api.schema import Json
from pilotage.cluster import actions
from pilotage.cluster.actions import Action
from pilotage.cluster.engine import Pool
from pilotage.cluster.observe import diagnosis
from pilotage.cluster.resources import workload
from pilotage.cluster.view import C, Member, View
from pilotage.controller.result import Wait
from pilotage.kube import kinds


def stateful_set(view: View[C], pool: Pool) -> Json | None:
    return view.objects.get((kinds.STATEFUL_SET, pool.set_name))


def size(view: View[C], pool: Pool) -> int:
    found = stateful_set(view, pool)
    return int(found["spec"]["replicas"]) if found else 0


def provide(view: View[C], *pools: Pool) -> Action | Wait | None:
    """All that takes nothing away, and so needs no gate. Each stage is done for every pool before the next."""
    for stage in (_create, _create_pilots, _update, _scale_up):
        for pool in pools:
            if step := stage(view, pool):
                return step
    return None


def _wanted(view: View[C], pool: Pool) -> list[Member]:
    return [] if view.cluster.spec.stopped else [view.member(name) for name in pool.members]


def _create(view: View[C], pool: Pool) -> Action | Wait | None:
    wanted = _wanted(view, pool)
    for member in wanted:
        if not member.claim:
            return actions.CreateVolume(f"Creating the volume of {member.name}.", pool.name, member.name)
    if not stateful_set(view, pool):
        message = f"Creating {pool.set_name} with {len(wanted)} members."
        return actions.CreateNodePool(message, pool.name, len(wanted))
    return None


def _create_pilots(view: View[C], pool: Pool) -> Action | Wait | None:
    for member in map(view.member, pool.members):
        if not member.pilot:
            return actions.CreatePilot(f"Creating the Pilot {member.name}.", member.name)
    return None


def _update(view: View[C], pool: Pool) -> Action | Wait | None:
    found, now = stateful_set(view, pool), size(view, pool)
    if not found or revision(found) == workload.revision(pool):
        return None
    if image(found, pool.server.container) != pool.server.image:
        return actions.UpdateVersion(f"New pods of {pool.set_name} run {pool.server.image}.", pool.name, now)
    return actions.UpdateNodePool(f"New pods of {pool.set_name} follow the new spec.", pool.name, now)


def _scale_up(view: View[C], pool: Pool) -> Action | Wait | None:
    wanted, now = _wanted(view, pool), size(view, pool)
    if now >= len(wanted):
        return None
    for member in wanted[now:]:
        if member.doomed:
            return Wait("VolumeDeleting", f"Waiting for the old volume of {member.name} to be deleted.")
    return actions.Scale(f"Scaling {pool.set_name} from {now} to {len(wanted)}.", pool.name, len(wanted))


def grow_volume(view: View[C], pool: Pool) -> Action | None:
    for member in map(view.member, pool.members):
        claim = member.claim
        growable = claim and claim.status.phase == "Bound" and not member.doomed
        if (
            claim
            and growable
            and units.quantity(claim.spec.resources.requests.storage) < units.quantity(pool.storage.size)
        ):
            message = f"Growing the volume of {member.name} to {pool.storage.size}."
            return actions.GrowVolume(message, member.name, pool.storage.size)
    return None


def drop_misfit_volume(view: View[C], pool: Pool) -> Action | None:
    """A claim that was never bound holds nothing, so a mistake in its class or size can be undone."""
    for member in map(view.member, pool.members):
        claim = member.claim
        if not claim or member.has_volume or member.doomed:
            continue
        too_big = units.quantity(claim.spec.resources.requests.storage) > units.quantity(pool.storage.size)
        if too_big or pool.storage.class_name not in ("", claim.spec.storage_class_name):
            return actions.DeleteVolume(
                f"Deleting the unbound claim of {member.name}, made for an earlier spec.", member.name
            )
    return None


def stop(view: View[C], *pools: Pool) -> Action | Wait:
    for pool in pools:
        if size(view, pool):
            return actions.Scale(f"Stopping {pool.set_name}.", pool.name, 0)
    if running := [member.name for member in view.members.values() if member.pod]:
        return Wait("Stopping", f"Waiting for {', '.join(running)} to shut down.")
    return Wait("Stopped", "The pods are shut down, and the volumes kept. Unset spec.stopped to start them.")


def volume_wait(view: View[C], pool: Pool) -> Wait | None:
    wanted = units.quantity(pool.storage.size)
    for member in map(view.member, pool.members):
        if not (claim := member.claim):
            continue
        if member.doomed:
            message = f"The claim of {member.name} was deleted, so its data goes when its pod does."
            return Wait("VolumeDeleting", f"{message} Delete the pod once the data is safe elsewhere.")
        requested, class_name = claim.spec.resources.requests.storage, claim.spec.storage_class_name
        if units.quantity(requested) > wanted:
            message = f"The volume of {member.name} has {requested}, and cannot shrink: set storage.size back to that."
            return Wait("VolumeCannotShrink", message)
        if pool.storage.class_name not in ("", class_name):
            message = (
                f"The volume of {member.name} has the class {class_name}: set storage.className back, or"
            )
            return Wait("VolumeClassDiffers", f"{message} move each member with `pilotage replace`.")
        if units.quantity(claim.status.capacity.storage) < wanted:
            message = f"Waiting for the volume of {member.name} to reach {pool.storage.size}"
            return Wait("VolumeGrowing", f"{message}; see `kubectl describe pvc {claim.metadata.name}`.")
    return None


def revision(found: Json) -> str:
    return str(found["spec"]["template"]["metadata"].get("annotations", {}).get(meta.REVISION, ""))


def image(found: Json, container: str) -> str:
    if named := found["spec"]["template"]["metadata"].get("annotations", {}).get(meta.IMAGE):
        return str(named)  # Before a private registry took its place.
    return next(
        str(each["image"])
        for each in found["spec"]["template"]["spec"]["containers"]
        if each["name"] == container
    )


def trouble(member: Member) -> Wait:
    """Why a member is not healthy, from the outside in."""
    name, pod, report = member.name, member.pod, member.report
    if not pod:
        message = f"Waiting for the pod {name} to be created; if it is not, a quota or a policy refuses it"
        return Wait("PodMissing", f"{message}: see `pilotage status`, or its StatefulSet's Events.")
    if member.node and not member.node.ready:
        message = f"The node {pod.spec.node_name} of {name} is not ready."
        return Wait("NodeNotReady", f"{message} If it is gone for good, run `pilotage replace {name}`.")
    if member.leaving:
        return Wait("PodStopping", f"Waiting for {name} to shut down.")
    if found := diagnosis.of_pod(member):
        return found.wait
    if member.claim and member.claim.status.phase == "Pending" and not report:
        message = f"Waiting for the claim of {name} to be bound; if it is not"
        return Wait("PodStarting", f"{message}, `pilotage status` has the provisioner's error.")
    if not report:
        return Wait(
            "PodStarting",
            f"Waiting for {name} to start and report; if it does not, see `kubectl logs {name}`.",
        )
    if report.state == "Starting" and (found := diagnosis.of_crashes(member)):
        return found.wait
    if not report.healthy:
        advice = diagnosis.START_ADVICE.format(name=name) if report.state == "StartFailed" else ""
        message = f"{diagnosis.sentence(report.message)} {advice}" if advice else report.message
        return Wait(report.state or "MemberNotReady", f"{name}: {message}")
    if not member.answered:
        return Wait("OrdersPending", f"Waiting for {name} to carry out its orders.")
    return Wait("MemberNotReady", f"Waiting for {name} to pass its readiness probe.")
