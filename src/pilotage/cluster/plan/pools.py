"""Planning steps for StatefulSets and volumes, which every engine uses."""

from pilotage.api import units
from pilotage.api.reasons import Reason
from pilotage.api.schema import Json
from pilotage.cluster import actions
from pilotage.cluster.actions import Action
from pilotage.cluster.engine import Pool
from pilotage.cluster.observe import diagnosis, resizing
from pilotage.cluster.plan import maintenance, volume_sizes
from pilotage.cluster.resources import workload
from pilotage.cluster.view import C, Member, View
from pilotage.controller.result import Wait
from pilotage.kube import kinds


def stateful_set(view: View[C], pool: Pool) -> Json | None:
    """Return the pool's StatefulSet, if it exists."""
    return view.objects.get((kinds.STATEFUL_SET, pool.set_name))


def size(view: View[C], pool: Pool) -> int:
    """Return the replicas that the pool's StatefulSet has now, or 0 if it does not exist."""
    found = stateful_set(view, pool)
    return int(found["spec"]["replicas"]) if found else 0


def provide(view: View[C], *pools: Pool) -> Action | Wait | None:
    """Return the next step that only adds: a claim, a StatefulSet, a Pilot, a new template or more pods.

    None of these disturbs a running member, so they need no health gate. Each stage is finished for every
    pool before the next begins.
    """
    for stage in (_create, _create_pilots, _update_template, _scale_up):
        for pool in pools:
            if step := stage(view, pool):
                return step
    return None


def _wanted_members(view: View[C], pool: Pool) -> list[Member]:
    return [] if view.cluster.spec.stopped else [view.member(name) for name in pool.members]


def _create(view: View[C], pool: Pool) -> Action | Wait | None:
    wanted = _wanted_members(view, pool)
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


def _update_template(view: View[C], pool: Pool) -> Action | Wait | None:
    found = stateful_set(view, pool)
    current = size(view, pool)
    if not found or workload.template_revision(found) == workload.revision(pool):
        return None
    if maintenance.template_waits(view, pool):
        return None
    if workload.template_image(found, pool.server.container) != pool.server.image:
        return actions.UpdateVersion(
            f"New pods of {pool.set_name} run {pool.server.image}.", pool.name, current
        )
    return actions.UpdateNodePool(f"New pods of {pool.set_name} follow the new spec.", pool.name, current)


def _scale_up(view: View[C], pool: Pool) -> Action | Wait | None:
    wanted = _wanted_members(view, pool)
    current = size(view, pool)
    if current >= len(wanted):
        return None
    for member in wanted[current:]:
        if member.claim_deleted:
            return Wait(Reason.VOLUME_DELETING, f"Waiting for the old volume of {member.name} to be deleted.")
    return actions.Scale(f"Scaling {pool.set_name} from {current} to {len(wanted)}.", pool.name, len(wanted))


def grow_volume(view: View[C], pool: Pool) -> Action | None:
    """Return the action that grows the first bound claim that is smaller than the spec says."""
    for member in map(view.member, pool.members):
        claim = member.claim
        if not claim or claim.status.phase != "Bound" or member.claim_deleted:
            continue
        if units.quantity(claim.spec.resources.requests.storage) < units.quantity(pool.storage.size):
            message = f"Growing the volume of {member.name} to {pool.storage.size}."
            return actions.GrowVolume(message, member.name, pool.storage.size)
    return None


def drop_unbound_claim(view: View[C], pool: Pool) -> Action | None:
    """Return the action that deletes an unbound claim that is too large, or of the wrong class.

    It holds no data, so a mistake in the spec can be undone by making it again.
    """
    for member in map(view.member, pool.members):
        claim = member.claim
        if not claim or member.has_volume or member.claim_deleted:
            continue
        too_big = volume_sizes.requested(claim) > volume_sizes.of_pool(view, pool)
        if too_big or pool.storage.class_name not in ("", claim.spec.storage_class_name):
            return actions.DeleteVolume(
                f"Deleting the unbound claim of {member.name}, made for an earlier spec.", member.name
            )
    return None


def stop(view: View[C], *pools: Pool) -> Action | Wait:
    """Return the next step for `spec.stopped`: scale every pool to 0, then wait for the pods to go."""
    for pool in pools:
        if size(view, pool):
            return actions.Scale(f"Stopping {pool.set_name}.", pool.name, 0)
    if running := [member.name for member in view.members.values() if member.pod]:
        return Wait(Reason.STOPPING, f"Waiting for {', '.join(running)} to shut down.")
    return Wait(
        Reason.STOPPED, "The pods are shut down, and the volumes kept. Unset spec.stopped to start them."
    )


def volume_wait(view: View[C], pool: Pool) -> Wait | None:
    """Return a wait for the first volume that does not match the spec, or that is being deleted."""
    wanted = units.quantity(pool.storage.size)
    grown = volume_sizes.of_pool(view, pool)
    for member in map(view.member, pool.members):
        if not (claim := member.claim):
            continue
        if member.claim_deleted:
            message = f"The claim of {member.name} was deleted, so its data goes when its pod does."
            return Wait(Reason.VOLUME_DELETING, f"{message} Delete the pod once the data is safe elsewhere.")
        requested = claim.spec.resources.requests.storage
        class_name = claim.spec.storage_class_name
        if units.quantity(requested) > grown:
            message = f"The volume of {member.name} has {requested}, and cannot shrink: set storage.size back to that."
            return Wait(Reason.VOLUME_CANNOT_SHRINK, message)
        if pool.storage.class_name not in ("", class_name):
            message = (
                f"The volume of {member.name} has the class {class_name}: set storage.className back, or"
            )
            return Wait(Reason.VOLUME_CLASS_DIFFERS, f"{message} move each member with `pilotage replace`.")
        if units.quantity(claim.status.capacity.storage) < wanted:
            message = f"Waiting for the volume of {member.name} to reach {pool.storage.size}"
            message += f"; see `kubectl describe pvc {claim.metadata.name}`. {resizing.advice(member)}"
            return Wait(Reason.VOLUME_GROWING, message.strip())
    return None


def why_unhealthy(member: Member) -> Wait:
    """Return why a member is not healthy.

    It looks from the outside in: node, pod, claim, then the pilot's report.
    """
    name, pod, report = member.name, member.pod, member.report
    if not pod:
        message = f"Waiting for the pod {name} to be created; if it is not, a quota or a policy refuses it"
        return Wait(Reason.POD_MISSING, f"{message}: see `pilotage status`, or its StatefulSet's Events.")
    if member.node and not member.node.ready:
        return diagnosis.of_dead_node(name, pod.spec.node_name).wait
    if member.leaving:
        return Wait(Reason.POD_STOPPING, f"Waiting for {name} to shut down.")
    if found := diagnosis.of_pod(member):
        return found.wait
    if member.claim and member.claim.status.phase == "Pending" and not report:
        message = f"Waiting for the claim of {name} to be bound; if it is not"
        return Wait(Reason.POD_STARTING, f"{message}, `pilotage status` has the provisioner's error.")
    if not report:
        return Wait(
            Reason.POD_STARTING,
            f"Waiting for {name} to start and report; if it does not, see `kubectl logs {name}`.",
        )
    if report.state == "Starting" and (found := diagnosis.of_crashes(member)):
        return found.wait
    if not report.healthy:
        message = report.message
        if report.state == Reason.START_FAILED:
            message = f"{diagnosis.sentence(message)} {diagnosis.START_ADVICE.format(name=name)}"
        elif report.state == "Starting" and (remark := diagnosis.of_last_run(member)):
            message = f"{diagnosis.sentence(message)} {remark}"
        return Wait(report.state or Reason.MEMBER_NOT_READY, f"{name}: {message}")
    if not member.answered:
        return Wait(Reason.ORDERS_PENDING, f"Waiting for {name} to carry out its orders.")
    return Wait(Reason.MEMBER_NOT_READY, f"Waiting for {name} to pass its readiness probe.")
