"""The condition VolumesCanGrow: whether claims can still grow towards `storage.maxSize`, and if not, why."""

from collections.abc import Sequence
from datetime import datetime, timedelta
from typing import Any

from pilotage.api import times
from pilotage.api.reasons import Reason
from pilotage.cluster.engine import Pool
from pilotage.cluster.observe import resizing
from pilotage.cluster.observe.diagnosis import sentence
from pilotage.cluster.plan import growth, volume_sizes
from pilotage.cluster.plan.growth import Volume
from pilotage.cluster.plan.volume_sizes import as_quantity, capacity, requested
from pilotage.cluster.view import View
from pilotage.controller.result import Wait

TYPE = "VolumesCanGrow"
DELAYED_AFTER = timedelta(minutes=10)
# The reasons for which the condition is false, most urgent first.
OBSTACLES = (
    Reason.GROWTH_REFUSED,
    Reason.GROWTH_DELAYED,
    Reason.MAX_SIZE_REACHED,
    Reason.VOLUME_NOT_MEASURED,
)
CHANGES_WITH_TIME = (Reason.GROWTH_REFUSED, Reason.VOLUME_GROWING)


def findings(view: View[Any], pools: Sequence[Pool], now: datetime) -> list[Wait]:
    """Return what there is to say of each volume, most urgent first."""
    order = (*OBSTACLES, Reason.VOLUME_GROWING)
    found = filter(None, (_of_volume(volume, now) for volume in growth.volumes(view, pools)))
    return sorted(found, key=lambda finding: order.index(finding.reason))


def assess(
    view: View[Any], pools: Sequence[Pool], now: datetime, failure: growth.Failure | None = None
) -> tuple[bool, Wait] | None:
    """Return whether the condition holds, and why. A cluster with no `maxSize`, or a stopped one, has none."""
    if failure and not view.cluster.spec.stopped:
        return False, failure.why
    if found := findings(view, pools, now):
        return found[0].reason not in OBSTACLES, found[0]
    sizes = [
        f"Volumes of {pool.set_name} have {as_quantity(volume_sizes.of_pool(view, pool))}, "
        f"and grow when {pool.disk.grow_at}% full, up to {pool.storage.max_size}."
        for pool in pools
        if pool.storage.max_size and not view.cluster.spec.stopped
    ]
    return (True, Wait(Reason.BELOW_MAX_SIZE, " ".join(sizes))) if sizes else None


def _of_volume(volume: Volume, now: datetime) -> Wait | None:
    subject = f"The volume of {volume.member.name}"
    size = as_quantity(capacity(volume.claim))
    if volume.wanted and volume.last.refusal:
        return Wait(
            Reason.GROWTH_REFUSED,
            f"{subject} cannot grow from {size}: {sentence(volume.last.refusal)} Set allowVolumeExpansion on "
            "its StorageClass, or raise the quota; or set another storage.className, and replace each member.",
        )
    if volume.wanted:
        return Wait(Reason.VOLUME_GROWING, f"{subject} is due to grow from {size}.")
    if volume.resizing or (volume.undersized and volume.last.size == requested(volume.claim)):
        return _of_resize(volume, now)
    if not volume.ceiling:
        return None
    if capacity(volume.claim) >= volume.ceiling:
        need = f", and is over {volume.pool.disk.grow_at}% full" if volume.due else ""
        return Wait(
            Reason.MAX_SIZE_REACHED,
            f"{subject} has reached storage.maxSize, {volume.pool.storage.max_size}{need}. "
            "It grows no further until you raise that.",
        )
    if volume.oversized or volume.undersized:
        return Wait(
            Reason.VOLUME_NOT_MEASURED,
            f"{subject} does not grow, because its file system is not of the claim's size, {size}. "
            "Use a StorageClass that enforces sizes, or remove storage.maxSize.",
        )
    if volume.member.answered and not volume.use and _asked_to_measure(volume):
        return Wait(
            Reason.VOLUME_NOT_MEASURED,
            f"{subject} is not measured, because its pilot is from an earlier release: run `pilotage restart`.",
        )
    return None


def _asked_to_measure(volume: Volume) -> bool:
    pilot = volume.member.pilot
    return bool(pilot and pilot.spec.volume and pilot.spec.volume.measure)


def _of_resize(volume: Volume, now: datetime) -> Wait:
    """Say how a resize stands. It is delayed if the provider reports an error, or takes long."""
    name, claim = volume.member.name, volume.claim
    size = as_quantity(requested(claim))
    holding = {
        condition.type: condition for condition in claim.status.conditions if condition.status == "True"
    }
    error = holding.get("ControllerResizeError") or holding.get("NodeResizeError")
    ours = volume.last.size == requested(claim)
    if not error and not (ours and now >= times.parse(volume.last.time) + DELAYED_AFTER):
        return Wait(Reason.VOLUME_GROWING, f"The volume of {name} is growing to {size}.")
    cause = "Some providers allow one change in several hours."
    if error:
        cause = f"The provider says: {sentence(error.message[:400])}"
    elif "FileSystemResizePending" in holding:
        cause = (
            resizing.advice(volume.member)
            or f"Its file system may grow only in a new pod: delete the pod {name}."
        )
    elif not volume.resizing:
        cause = "Its claim has that size, but its file system has not followed."
    return Wait(
        Reason.GROWTH_DELAYED,
        f"The volume of {name} has not reached {size}. {cause} See `kubectl describe pvc {claim.metadata.name}`.",
    )
