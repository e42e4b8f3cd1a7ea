"""Decides when a claim grows towards `storage.maxSize`, and by how much.

When one volume of a pool is due, it takes a step, and the pool's others follow to the same size. This is apart
from the engine's plan, since a disk fills whatever else the cluster waits for.

Invariant: a claim takes a step only when its last resize has ended, and its pilot has since measured a file
system of about the claim's size. So storage that ignores the size cannot make a claim grow again and again.
"""

from collections.abc import Collection, Iterator, Sequence
from datetime import datetime, timedelta
from typing import Any, NamedTuple

from pilotage.api import times
from pilotage.api.pilot import DISK_FULL, VolumeOrders, VolumeUse
from pilotage.api.reasons import Reason
from pilotage.cluster.engine import Pool
from pilotage.cluster.plan import volume_sizes
from pilotage.cluster.plan.volume_sizes import Request, as_quantity, capacity, in_bytes, requested
from pilotage.cluster.view import Member, View
from pilotage.controller.result import Wait
from pilotage.kube.views import Claim

SMALLEST_STEP, LARGEST_STEP = 1.5, 3.0  # As factors of the size.
HOURS_BETWEEN_CHANGES = 6  # What a step is to last for. EBS allows one change in that time.
FILE_SYSTEM_RANGE = (
    0.8,
    1.1,
)  # The sizes of a file system that is the claim's own, as factors of its capacity.
NOTICEABLE_STEP = 1.05  # A pilot may not report a smaller change of size.
RETRY_AFTER = timedelta(minutes=5)  # Of a request that the API server has refused.


class Volume(NamedTuple):
    """A bound claim of a pool that grows, or once did."""

    pool: Pool
    member: Member
    claim: Claim
    last: Request
    least: int  # The bytes that it should have, however little it holds.

    @property
    def use(self) -> VolumeUse | None:
        return self.member.report.volume if self.member.report else None

    @property
    def ceiling(self) -> int:
        return in_bytes(self.pool.storage.max_size or "0")

    @property
    def resizing(self) -> bool:
        """Whether the provider has yet to give the claim what it asks for."""
        return capacity(self.claim) < requested(self.claim)

    @property
    def oversized(self) -> bool:
        """Whether the file system is larger than the claim, as when it is a folder on the node's disk."""
        return bool(self.use and self.use.size > capacity(self.claim) * FILE_SYSTEM_RANGE[1])

    @property
    def undersized(self) -> bool:
        """Whether the file system, as last reported, has not followed the claim."""
        if not (use := self.use) or self.oversized:
            return False
        return use.size <= self.last.file_system or use.size < capacity(self.claim) * FILE_SYSTEM_RANGE[0]

    @property
    def due(self) -> bool:
        """Whether a report that can be trusted says that the volume needs more room."""
        use, report = self.use, self.member.report
        if not use or not report or self.resizing or self.oversized or self.undersized:
            return False
        full = bool(report.ailments and report.ailments.disk == DISK_FULL)  # It may be out of inodes.
        return full or use.used * 100 >= use.size * self.pool.disk.grow_at

    @property
    def wanted(self) -> int:
        """The bytes to ask for now, or 0 if there is nothing to ask."""
        size = max(self.least, self._step())
        return size if not self.resizing and size > capacity(self.claim) else 0

    def _step(self) -> int:
        """Return the size that lasts until the provider allows another change, or 0 if none is due."""
        if not self.due or not self.use:
            return 0
        size = capacity(self.claim)
        expected = self.use.used + self.use.hourly * HOURS_BETWEEN_CHANGES
        lasting = expected * volume_sizes.MARGIN * 100 / self.pool.disk.grow_at
        if self.least >= lasting and self.least > size:  # Another member has taken a step that will do.
            return 0
        step = volume_sizes.rounded_up(min(max(lasting, size * SMALLEST_STEP), size * LARGEST_STEP))
        # A small remainder is not worth one of the provider's changes.
        return self.ceiling if step * volume_sizes.MARGIN > self.ceiling else step


class Failure(NamedTuple):
    """A write for growth that has failed in this reconciliation, and that no claim has a note of."""

    why: Wait
    refused: Collection[str] = ()  # The members whose claims the API server has refused to enlarge.


def volumes(view: View[Any], pools: Sequence[Pool]) -> Iterator[Volume]:
    """Yield the volumes that this module looks after: those of pools that have `maxSize`, or have grown."""
    recorded = volume_sizes.record(view).pools
    for pool in pools:
        reached = recorded.get(pool.name)
        if view.cluster.spec.stopped or not (pool.storage.max_size or reached):
            continue
        shared = min(volume_sizes.of_pool(view, pool), in_bytes(pool.storage.max_size or "0"))
        for member in map(view.member, pool.members):
            claim = member.claim
            if not claim or claim.status.phase != "Bound" or member.claim_deleted:
                continue
            least = max(shared, in_bytes(pool.storage.size))
            # A new member must hold what the others do, even if maxSize has since been lowered or removed.
            if reached and claim.metadata.creation_timestamp >= reached.since:
                least = max(least, reached.size)
            yield Volume(pool, member, claim, volume_sizes.last_request(claim), least)


def next_request(
    view: View[Any], pools: Sequence[Pool], now: datetime, tried: Collection[str] = ()
) -> tuple[Volume, Request] | None:
    """Return the claim to enlarge now, and the request. The largest comes first, so that a pool takes one step."""
    ready = (
        volume
        for volume in volumes(view, pools)
        if volume.wanted
        and volume.member.name not in tried
        and (not volume.last.refused or now >= times.parse(volume.last.refused) + RETRY_AFTER)
    )
    if not (volume := max(ready, key=lambda candidate: candidate.wanted, default=None)):
        return None
    noticeable = volume.wanted >= capacity(volume.claim) * NOTICEABLE_STEP
    before = volume.use.size if volume.use and noticeable and not volume.oversized else 0
    return volume, Request(size=volume.wanted, time=times.text(now), file_system=before)


def describe(volume: Volume) -> str:
    """Return the message of the Event for a request."""
    sizes = f"from {as_quantity(capacity(volume.claim))} to {as_quantity(volume.wanted)}"
    why = "the size of its pool"
    if volume.due and volume.use:
        why = f"as it is {100 * volume.use.used // volume.use.size}% full"
    return f"Growing the volume of {volume.member.name} {sizes}, {why}."


def orders(view: View[Any], pools: Sequence[Pool], failure: Failure | None = None) -> dict[str, VolumeOrders]:
    """Return what each pilot is told about its volume. A pool that never had `maxSize` is left out.

    In a pool that has grown, a pod is admitted once its claim has the size, or has been refused it. That includes
    a pod that has reported, since its container may start again on an empty volume.
    """
    recorded = volume_sizes.record(view).pools
    ready = {
        volume.member.name
        for volume in volumes(view, pools)
        if capacity(volume.claim) >= volume.least
        or volume.last.refusal
        or (failure and volume.member.name in failure.refused)
    }
    found = {}
    for pool in pools:
        if not pool.storage.max_size and pool.name not in recorded:
            continue
        grown = pool.name in recorded or volume_sizes.of_pool(view, pool) > in_bytes(pool.storage.size)
        for member in map(view.member, pool.members):
            last = member.pilot.spec.volume if member.pilot else None
            admitted = last.admitted if last else ""
            pod = member.pod
            if grown and pod and pod.status.phase == "Running" and member.name in ready:
                admitted = pod.metadata.uid
            found[member.name] = VolumeOrders(
                measure=bool(pool.storage.max_size), grown=grown, admitted=admitted
            )
    return found


def restore_hold(view: View[Any], pools: Sequence[Pool], failure: Failure | None = None) -> Wait | None:
    """Return a wait while a volume is too small for the chosen backup, and is growing or due to grow."""
    if not view.restore or not view.restore.chosen:
        return None
    for volume in volumes(view, pools):
        needed = volume_sizes.backup_bytes(view, volume.pool) * volume_sizes.MARGIN
        if capacity(volume.claim) >= needed:
            continue
        if volume.wanted:
            cause = volume.last.refusal or (failure.why.message if failure else "")
            message = f"The restore waits for the volume of {volume.member.name} to reach {as_quantity(volume.wanted)}"
            if cause:
                return Wait(Reason.GROWTH_REFUSED, f"{message}, which is refused: {cause}")
            return Wait(Reason.VOLUME_GROWING, f"{message}.")
        if volume.resizing:
            return Wait(
                Reason.VOLUME_GROWING,
                f"The restore waits for the volume of {volume.member.name} to reach "
                f"{as_quantity(requested(volume.claim))}; see `kubectl describe pvc {volume.claim.metadata.name}`.",
            )
    return None
