"""Upgrades a ring from one release series to the next.

A server that has run a new series cannot go back to the old one, so each node takes a snapshot first. And
Cassandra 5.0 can talk to 4.1 only while it keeps to 4.1's formats, so `storage_compatibility_mode` moves on
in steps. This module chooses the version and the mode; `rollout` does the restarts.

Invariant: no pod gets the new series before every node has its snapshot, and the storage format moves on
only once every node runs with the last one.

Example: the spec goes from 4.1 to 5.0.

1. The pods stay on 4.1 while each node takes a snapshot.
2. The nodes restart in turn on 5.0, still with 4.1's formats.
3. They restart with the mode `UPGRADING`, and once more with `NONE`.
4. Each rewrites its SSTables, and the snapshots are cleared.

Outside a maintenance window, a round of restarts that has begun is finished, and the next one waits. If the first
has not begun, the snapshots are cleared, and the next window takes new ones.
"""

from collections.abc import Sequence

from pilotage.api import units
from pilotage.api.reasons import Reason
from pilotage.cluster.actions import Record
from pilotage.cluster.engine import Pool
from pilotage.cluster.plan import maintenance, versions
from pilotage.controller.result import Wait
from pilotage.engines.cassandra import names
from pilotage.engines.cassandra.operator import gates, tasks
from pilotage.engines.cassandra.operator.state import Ring


def series(version: str) -> str:
    """Return a version's release series, such as 5.0 for 5.0.8."""
    return ".".join(version.split(".")[:2])


def version(ring: Ring) -> tuple[str, Wait | None]:
    """Return the version to run, and why it is not the spec's if it is not."""

    def unprepared(wanted: str) -> Wait | None:
        prepared = ring.record.upgrade == series(wanted) and not tasks.is_owed(ring, "Snapshot")
        if prepared or series(ring.view.identity.version) in ("", series(wanted)):
            return None
        return Wait(Reason.UPGRADE_PENDING, f"The upgrade to {wanted} begins once every node has a snapshot.")

    return versions.choose(ring.view, names.PINNED, unprepared)


def compatibility(ring: Ring) -> str:
    """Return the storage_compatibility_mode to run with, or "" to leave it unset.

    Cassandra 4.1 does not know the setting, and 5.0 keeps to 4.1's formats without it.
    """
    if units.version(version(ring)[0]) < (5,):
        return ""
    return ring.record.compatibility if ring.nodes else "NONE"


def format_is_behind(ring: Ring) -> bool:
    """Say whether the nodes have run 5.0, and have yet to begin the last change of their storage format."""
    upgraded = units.version(ring.view.identity.version) >= (5,)
    return bool(ring.nodes) and upgraded and ring.record.compatibility != "NONE"


def why_held(ring: Ring) -> Wait | None:
    """Return why the spec's version is not run, unless it only waits for the maintenance window."""
    wait = version(ring)[1]
    return None if wait and wait.reason == Reason.UPGRADE_PENDING and ring.view.window_closed else wait


def advance(ring: Ring) -> Record | Wait | None:
    """Return the next step of an upgrade. Call it only while no member is left to restart."""
    record = ring.record
    number, held = version(ring)
    if record.owed:
        return None
    if maintenance.upgrade_waits(ring.view) or (ring.view.window_closed and format_is_behind(ring)):
        return None
    if held:  # There is no way back from the new format, so it waits for a spec that asks for this version.
        if held.reason != Reason.UPGRADE_PENDING:
            return None
        return gates.task_blocked(ring) or _prepare(ring)
    running = [member.report.version for member in map(ring.view.member, ring.nodes) if member.report]
    if units.version(number) >= (5,) and record.compatibility != "NONE":
        return gates.task_blocked(ring) or _wrong_image(number, running) or _next_format(ring)
    if record.upgrade:
        message = f"The ring runs {number}, and the snapshots {record.snapshot} are cleared."
        return gates.down_or_stale(ring) or ring.update_record(
            Reason.UPGRADE_ENDED, message, upgrade="", snapshot=""
        )
    return None


def put_off(ring: Ring, built: Sequence[Pool]) -> Record | None:
    """Clear the snapshots of an upgrade that no node took before its window closed.

    By the next window, they would lack every write made in between.
    """
    record, view = ring.record, ring.view
    if not view.window_closed or record.upgrade in ("", series(view.identity.version)):
        return None
    snapshotting = record.task and record.task.kind == "Snapshot"
    if snapshotting or not all(maintenance.keeps_version(view, pool) for pool in built):
        return None
    return ring.update_record(
        Reason.TASK_DEFERRED,
        f"The upgrade to {record.upgrade} is put off, and the snapshots {record.snapshot} are cleared.",
        upgrade="",
        snapshot="",
        owed=tuple(task for task in record.owed if task.kind != "Snapshot"),
    )


def _prepare(ring: Ring) -> Record:
    target = series(ring.spec.version)
    tag = f"{names.SNAPSHOT_PREFIX}{ring.record.serial}"
    owed = tasks.owed_with(ring, "Snapshot", ring.nodes, tag)
    return ring.update_record(
        Reason.UPGRADE_BEGUN,
        f"Each node takes a snapshot before {target}.",
        upgrade=target,
        snapshot=tag,
        owed=owed,
    )


def _wrong_image(number: str, running: list[str]) -> Wait | None:
    for actual in running:
        if series(actual) != series(number):
            return Wait(
                Reason.IMAGE_DIFFERS,
                f"spec.version asks for {number}, and spec.image holds {actual}: change one.",
            )
    return None


def _next_format(ring: Ring) -> Record:
    mode = "NONE" if ring.record.compatibility else "UPGRADING"
    owed = tasks.owed_with(ring, "Rewrite", ring.nodes if mode == "NONE" else [])
    message = f"The nodes restart in turn with storage_compatibility_mode {mode}."
    return ring.update_record(Reason.STORAGE_FORMAT, message, compatibility=mode, owed=owed)
