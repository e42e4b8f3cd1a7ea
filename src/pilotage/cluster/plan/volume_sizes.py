"""The size that a pool's volumes have grown to, and where that is kept.

The spec is the user's, so the grown size is read from the claims. It is copied to the ConfigMap `BASE-growth`
before any action, so that it outlives them. A pool that never had `maxSize` has neither, and keeps to `size`.
"""

import math
from collections.abc import Sequence
from typing import Any

from msgspec.structs import replace

from pilotage.api import stored, units
from pilotage.api.schema import Model
from pilotage.cluster.engine import Pool
from pilotage.cluster.view import View
from pilotage.kube import kinds
from pilotage.kube.views import Claim

FORMAT = 1
RECORD_SUFFIX = "-growth"
RECORD_KEY = "growth.json"
REQUEST_ANNOTATION = "pilotage.dev/growth"
MARGIN = 1.1  # For the file system's own blocks, and so that a new size is not due to grow at once.
MI, GI = 2**20, 2**30


class Reached(Model, frozen=True, kw_only=True):
    """The largest size, in bytes, that a volume of a pool has had, and since when."""

    size: int
    since: str


class GrowthRecord(Model, frozen=True, kw_only=True, omit_defaults=False):
    """The content of `BASE-growth`: the pools that have outgrown their `storage.size`, by name."""

    format: int = FORMAT
    pools: dict[str, Reached] = {}


class Request(Model, frozen=True, kw_only=True, omit_defaults=False):
    """The last request for a larger volume. It is an annotation of the claim, written with the new size."""

    format: int = FORMAT
    size: int = 0
    time: str = ""
    file_system: int = 0  # Its size before. A report of no more than this predates the resize.
    refusal: str = ""  # The API server's answer to a later request, if it refused that.
    refused: str = ""  # When it did.


def in_bytes(quantity: str) -> int:
    return math.ceil(units.quantity(quantity))


def as_quantity(size: int) -> str:
    """Write a number of bytes exactly, in the largest unit that divides it."""
    scales = (("Gi", GI), ("G", 10**9), ("Mi", MI), ("M", 10**6), ("", 1))
    return next(f"{size // scale}{unit}" for unit, scale in scales if size % scale == 0)


def rounded_up(size: float) -> int:
    """Round a size up to whole GiB, in which most providers sell. A small one is rounded to 64 MiB."""
    unit = GI if size > 4 * GI else 64 * MI
    return math.ceil(size / unit) * unit


def requested(claim: Claim) -> int:
    return in_bytes(claim.spec.resources.requests.storage)


def capacity(claim: Claim) -> int:
    return in_bytes(claim.status.capacity.storage)


def last_request(claim: Claim) -> Request:
    """Return the claim's annotation. A damaged one counts as none, since the next request replaces it."""
    if not (content := claim.metadata.annotations.get(REQUEST_ANNOTATION)):
        return Request()
    what = f"The annotation {REQUEST_ANNOTATION} of the claim {claim.metadata.name}"
    try:
        return stored.decode(content, Request, FORMAT, what)
    except stored.Damaged:
        return Request()


def record(view: View[Any]) -> GrowthRecord:
    """Return the cluster's record of grown sizes, which is empty if nothing has grown."""
    for (kind, name), body in view.objects.items():
        if kind == kinds.CONFIG_MAP and name.endswith(RECORD_SUFFIX):
            content = body.get("data", {}).get(RECORD_KEY, "")
            return stored.decode(content, GrowthRecord, FORMAT, f"The ConfigMap {name}")
    return GrowthRecord()


def revised_record(view: View[Any], pools: Sequence[Pool], now: str) -> GrowthRecord:
    """Return the record with the sizes that the claims have reached, and without the pools that are gone.

    A size that was only asked for is left out, since the provider may never grant it.
    """
    recorded = record(view).pools
    revised = {pool.name: recorded[pool.name] for pool in pools if pool.name in recorded}
    for pool in pools:
        reached = max(
            (min(requested(claim), capacity(claim)) for claim in _grown_claims(view, pool)), default=0
        )
        known = revised[pool.name].size if pool.name in revised else 0
        if reached > max(known, in_bytes(pool.storage.size)):
            revised[pool.name] = Reached(size=reached, since=now)
    return GrowthRecord(pools=revised)


def _grown_claims(view: View[Any], pool: Pool) -> list[Claim]:
    """Return the bound claims whose size may differ from `storage.size` with no mistake in the spec."""
    claims = (view.member(name).claim for name in pool.members)
    return [
        claim
        for claim in claims
        if claim
        and claim.status.phase == "Bound"
        and (pool.storage.max_size or last_request(claim).size == requested(claim))
    ]


def of_pool(view: View[Any], pool: Pool) -> int:
    """Return the bytes that a new member's volume gets: `storage.size`, or more if the pool has grown."""
    reached = record(view).pools.get(pool.name)
    sizes = [in_bytes(pool.storage.size), reached.size if reached else 0, for_restore(view, pool)]
    return max(*sizes, *map(requested, _grown_claims(view, pool)))


def with_grown_size(view: View[Any], pool: Pool) -> Pool:
    """Return the pool with `of_pool` as its size, from which to build a new claim."""
    size = of_pool(view, pool)
    if size == in_bytes(pool.storage.size):
        return pool
    return replace(pool, storage=replace(pool.storage, size=as_quantity(size)))


def backup_bytes(view: View[Any], pool: Pool) -> int:
    """Estimate how much of the backup that is being restored one member of the pool must hold."""
    if not (restore := view.restore) or not pool.disk.backup_share:
        return 0
    shares = restore.chosen.shares if restore.chosen else ()
    total = restore.chosen.size if restore.chosen else view.origin.status.size if view.origin else 0
    largest = max(share.size for share in shares) if len(shares) > 1 else 0
    return max(largest, math.ceil(total * pool.disk.backup_share))


def for_restore(view: View[Any], pool: Pool) -> int:
    """Return the size, within `maxSize`, at which a restored volume is not yet due to grow. Otherwise 0."""
    if not pool.storage.max_size:
        return 0
    needed = backup_bytes(view, pool) * MARGIN * 100 / pool.disk.grow_at
    if needed <= in_bytes(pool.storage.size):
        return 0
    return min(rounded_up(needed), in_bytes(pool.storage.max_size))
