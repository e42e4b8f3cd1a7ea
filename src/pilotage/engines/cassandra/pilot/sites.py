"""Finds the backups with the keyspaces that a site's own backup of a shared ring does not hold whole."""

from collections.abc import Collection, Sequence
from typing import NamedTuple

from pilotage.api import times, units
from pilotage.backup.pilot.driver import RestoreSource
from pilotage.engines.cassandra.orders import OtherBackup
from pilotage.engines.cassandra.pilot import description
from pilotage.engines.cassandra.pilot.description import Description, Keyspace
from pilotage.errors import Refusal


class Supply(NamedTuple):
    """A backup, and the keyspaces to load from it."""

    source: RestoreSource
    keyspaces: Sequence[Keyspace]


def address(source: RestoreSource) -> OtherBackup:
    return OtherBackup(lineage=source.manifest.lineage, id=source.manifest.id)


async def supplies(
    source: RestoreSource, ring: Description, version: str, only: Collection[OtherBackup] | None = None
) -> list[Supply]:
    """Return the backups to load: the chosen one, and then any of other sites, the nearest in time first.

    `version` is the server's. `only` has the backups that an earlier call returned, so that every member loads
    the same ones. Raise `Refusal` if a keyspace cannot be had whole.
    """
    found = [Supply(source, ring.keyspaces)]
    held = {keyspace.name: {*ring.datacenters} for keyspace in ring.keyspaces}

    def incomplete() -> list[Keyspace]:
        return [keyspace for keyspace in ring.keyspaces if ring.lacking(keyspace, held[keyspace.name])]

    for other in await _candidates(source, version, only) if incomplete() else ():
        wanted = {name for keyspace in incomplete() for name in ring.lacking(keyspace, held[keyspace.name])}
        if not any(description.summary(share).datacenter in wanted for share in other.manifest.shares):
            continue
        theirs = await description.read(other)
        if not theirs.nodes.keys() & ring.nodes.keys():  # Another ring of the same name.
            continue
        given = []
        for keyspace in incomplete():
            if gained := _holders(theirs, keyspace) & {*ring.lacking(keyspace, held[keyspace.name])}:
                held[keyspace.name] |= gained
                given.append(keyspace)
        if given:
            found.append(Supply(other, given))
    for keyspace in incomplete():
        missing = ", ".join(ring.lacking(keyspace, held[keyspace.name]))
        raise Refusal(
            f"The keyspace {keyspace.name} has its rows in {missing}, which the backup does not hold. "
            f"The store has no backup of {missing} from the same ring with all of that keyspace's tables."
        )
    return found


def _holders(theirs: Description, keyspace: Keyspace) -> set[str]:
    """Return the datacenters of another backup that had replicas of the keyspace, with every one of its tables."""
    same = next((other for other in theirs.keyspaces if other.name == keyspace.name), None)
    if not same or not {table.id for table in keyspace.tables} <= {table.id for table in same.tables}:
        return set()
    return {*theirs.datacenters} & {*theirs.lacking(same, ())}


async def _candidates(
    source: RestoreSource, version: str, only: Collection[OtherBackup] | None
) -> list[RestoreSource]:
    """Return other clusters' backups of a shared ring of the same name, the nearest in time first."""
    name = description.summary(source.manifest.shares[0]).cluster
    started = times.parse(source.manifest.started)
    found = [
        other
        async for other in source.others()
        if (only is None or address(other) in only)
        and units.version(other.manifest.version)[:2] <= units.version(version)[:2]
        and any(
            told.shared and told.cluster == name for told in map(description.summary, other.manifest.shares)
        )
    ]
    return sorted(
        found,
        key=lambda other: (
            abs(times.parse(other.manifest.started) - started),
            other.manifest.lineage.path,
            other.manifest.id,
        ),
    )
