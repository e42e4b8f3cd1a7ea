"""From one series to the next: snapshots, a roll, two more for the storage format, and new SSTables.

Invariant: no pod gets the new series before every node has its snapshot, and the storage format moves on
only once every node runs with the last one.
"""

from pilotage.api import units
from pilotage.cluster.actions import Record
from pilotage.cluster.plan import versions
from pilotage.controller.result import Wait
from pilotage.engines.cassandra import names
from pilotage.engines.cassandra.operator import gates, tasks
from pilotage.engines.cassandra.operator.state import Ring


def series(version: str) -> str:
    return ".".join(version.split(".")[:2])


def version(ring: Ring) -> tuple[str, Wait | None]:
    """The version to run, and why it is not the spec's."""

    def unprepared(wanted: str) -> Wait | None:
        prepared = ring.memory.upgrade == series(wanted) and not tasks.owes(ring, "Snapshot")
        if prepared or series(ring.view.identity.version) in ("", series(wanted)):
            return None
        return Wait("UpgradePending", f"The upgrade to {wanted} begins once every node has a snapshot.")

    return versions.choose(ring.view, names.PINNED, unprepared)


def compatibility(ring: Ring) -> str:
    """Cassandra 4.1 does not know the setting, and 5.0 keeps to 4.1's formats without it."""
    if units.version(version(ring)[0]) < (5,):
        return ""
    return ring.memory.compatibility if ring.nodes else "NONE"


def advance(ring: Ring) -> Record | Wait | None:
    """Asked only while no member is left to roll."""
    memory, (number, held) = ring.memory, version(ring)
    if memory.owed:
        return None
    if held:  # There is no way back from the new format, so it waits for a spec that asks for this version.
        return (gates.settled(ring) or _prepare(ring)) if held.reason == "UpgradePending" else None
    running = [member.report.version for member in map(ring.view.member, ring.nodes) if member.report]
    if units.version(number) >= (5,) and memory.compatibility != "NONE":
        return gates.settled(ring) or _wrong_image(number, running) or _next_format(ring)
    if memory.upgrade:
        message = f"The ring runs {number}, and the snapshots {memory.snapshot} are cleared."
        return gates.heard(ring) or ring.write("UpgradeEnded", message, upgrade="", snapshot="")
    return None


def _prepare(ring: Ring) -> Record:
    target, tag = series(ring.spec.version), f"{names.SNAPSHOT_PREFIX}{ring.memory.serial}"
    owed = tasks.owe(ring, "Snapshot", ring.nodes, tag)
    return ring.write(
        "UpgradeBegun",
        f"Each node takes a snapshot before {target}.",
        upgrade=target,
        snapshot=tag,
        owed=owed,
    )


def _wrong_image(number: str, running: list[str]) -> Wait | None:
    for each in running:
        if series(each) != series(number):
            return Wait(
                "ImageDiffers", f"spec.version asks for {number}, and spec.image holds {each}: change one."
            )
    return None


def _next_format(ring: Ring) -> Record:
    mode = "NONE" if ring.memory.compatibility else "UPGRADING"
    owed = tasks.owe(ring, "Rewrite", ring.nodes if mode == "NONE" else [])
    message = f"The nodes restart in turn with storage_compatibility_mode {mode}."
    return ring.write("StorageFormat", message, compatibility=mode, owed=owed)
