"""What a backup keeps beside the SSTables: each node's tokens, and the ring's schema, roles and datacenters.

These are stored formats: add fields, and change none.
"""

from collections.abc import Collection, Mapping
from typing import Annotated

import msgspec

from pilotage.api.restore import BackupPart
from pilotage.api.schema import Json, Model
from pilotage.backup.pilot.driver import RestoreSource
from pilotage.backup.repository.repository import Part
from pilotage.engines.cassandra.orders import SIMPLE, Summary
from pilotage.errors import Refusal


class Element(Model, frozen=True, kw_only=True):
    """A type, function, aggregate, table, index, materialized view or trigger, and the CQL that makes it."""

    kind: str
    cql: str  # A table's also drops its dropped columns, which its SSTables may still have.


class Table(Model, frozen=True, kw_only=True):
    name: str
    id: str  # In hexadecimal, as at the end of its folder's name.
    grace: int  # gc_grace_seconds.
    indexes: tuple[str, ...] = ()


class Keyspace(Model, frozen=True, kw_only=True):
    name: str
    factors: dict[str, int]
    durable_writes: bool = True
    elements: tuple[Element, ...] = ()  # Each comes after those that it needs.
    tables: tuple[Table, ...] = ()
    views: tuple[str, ...] = ()


class Description(Model, frozen=True, kw_only=True):
    """The ring as a whole. One part of a backup has it."""

    keyspaces: tuple[Keyspace, ...] = ()
    roles: dict[str, list[Json]] = {}  # The rows of each table of system_auth.
    nodes: dict[str, str] = {}  # The datacenter of each host ID, other clusters' too.
    datacenters: tuple[str, ...] = ()  # Those whose nodes are in this backup.

    def lacking(self, keyspace: Keyspace, held: Collection[str]) -> list[str]:
        """Return the datacenters with the rows of a keyspace that the `held` ones lack.

        Any one datacenter with a factor has every row. SimpleStrategy spreads the rows over all of them.
        """
        present = set(self.nodes.values())
        if SIMPLE in keyspace.factors:
            return sorted(present - {*held})
        holders = {name for name, factor in keyspace.factors.items() if factor} & present
        return [] if holders & {*held} else sorted(holders)

    def factors(self, keyspace: Keyspace, sizes: Mapping[str, int]) -> dict[str, int]:
        """Return a keyspace's replication in a ring with these numbers of nodes, by datacenter.

        A datacenter of the same name keeps its factor, and a new one gets the largest. So do all, if the
        keyspace would otherwise have no replica. No factor is above the number of nodes.
        """
        old = keyspace.factors
        if SIMPLE in old:
            return {SIMPLE: min(max(old[SIMPLE], 1), sum(sizes.values()))}
        largest = max([1, *old.values()])
        known = {*old, *self.nodes.values()}
        wanted = {name: old.get(name, 0) if name in known else largest for name in sizes}
        if not any(wanted.values()):
            wanted = dict.fromkeys(sizes, largest)
        return {name: min(factor, sizes[name]) for name, factor in wanted.items() if factor}


class Details(Model, frozen=True, kw_only=True):
    """What a backup keeps of a node beside its files."""

    host_id: str
    tokens: Annotated[
        tuple[Annotated[str, msgspec.Meta(pattern=r"^-?\d+$")], ...], msgspec.Meta(min_length=1)
    ]
    tables: dict[str, str] = {}  # The CQL of each folder, for people.
    ring: Description | None = None


def details(member: str, part: Part) -> Details:
    try:
        return msgspec.convert(part.details, Details)
    except msgspec.ValidationError as error:
        raise Refusal(f"The backup's description of {member} is damaged: {error}.") from None


def summary(share: BackupPart) -> Summary:
    return msgspec.convert(share.details, Summary)


async def read(source: RestoreSource) -> Description:
    """Read the description of the ring, from the part that has it."""
    for share in source.manifest.shares:
        if summary(share).described and (ring := details(share.member, await source.part(share)).ring):
            return ring
    raise Refusal(f"The backup {source.manifest.id} has no description of its ring.")
