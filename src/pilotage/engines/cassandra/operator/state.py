"""What the spec, the record and the pilots' reports say of a ring."""

from collections.abc import Collection
from functools import cached_property
from typing import Any

from msgspec.structs import replace

from pilotage.api import meta
from pilotage.api.cassandra import CassandraCluster, CassandraPool
from pilotage.cluster import actions
from pilotage.cluster.plan import nodepools, records
from pilotage.cluster.view import Member, View
from pilotage.engines.cassandra import names, settings
from pilotage.engines.cassandra.operator import record
from pilotage.engines.cassandra.orders import Factors, Orders, Place, Report


def orders(member: Member) -> Orders:
    """Return the orders that a member has now."""
    return member.ordered(Orders)


class Ring:
    """One reconciliation's picture of a ring, which every decision reads.

    Members go by their pod's name. `nodes` has those that the record says are in the ring, and `wanted` those
    that the spec asks for. `pools` is keyed by the name of the StatefulSet.
    """

    def __init__(self, view: View[CassandraCluster]) -> None:
        self.view = view
        self.spec = view.cluster.spec
        self.base = names.base(view.name)
        self.record = records.read(view, self.base, record.Record, record.FORMAT) or record.BLANK
        self.nodes = self.record.nodes
        self.pools = {f"{self.base}-{pool.name}": pool for pool in nodepools.declared(view, CassandraPool)}
        self._reports = {name: member.reported(Report) for name, member in view.members.items()}

    def report(self, name: str) -> Report:
        """Return a member's report, or an empty one if its present pod has made none."""
        return self._reports.get(name) or Report()

    def update_record(self, event: str, message: str, **changes: Any) -> actions.Record:
        """Return the action that changes these fields of the record, and gives this Event."""
        return records.write(replace(self.record, serial=self.record.serial + 1, **changes), event, message)

    def requested_place(self, pool: CassandraPool) -> Place:
        """Return the place that the spec asks for a pool's nodes."""
        return Place(
            cluster=self.spec.cluster_name or self.view.name,
            datacenter=pool.datacenter,
            rack=pool.rack or pool.name,
            tokens=pool.config.get("num_tokens", settings.TOKENS),
        )

    def place(self, set_name: str) -> Place:
        """Return where a pool's nodes are, whatever the spec says by now.

        An empty pool is where the spec says.
        """
        placed = (node.place for name, node in self.nodes.items() if nodepools.set_of(name) == set_name)
        return next(placed, None) or self.requested_place(self.pools[set_name])

    def size(self, set_name: str) -> int:
        """Return how many members a pool is to have now.

        A member or datacenter that has begun to go finishes going, even if the spec wants it back. It is then
        made anew.
        """
        if self.record.datacenters.get(self.place(set_name).datacenter) == "closing":
            return 0
        going = [name for name in self.record.released if nodepools.set_of(name) == set_name]
        return min([self.pools[set_name].replicas, *map(meta.ordinal, going)])

    @cached_property
    def wanted(self) -> dict[str, Place]:
        """The members that are to be in the ring, in the order of joining.

        That is a datacenter at a time, and its racks in turn.
        """
        places = {name: self.place(name) for name in self.pools}
        ranks = [*self.datacenters_at("serving"), *(place.datacenter for place in places.values())]
        members = [(name, ordinal) for name in self.pools for ordinal in range(self.size(name))]
        members.sort(key=lambda member: (ranks.index(places[member[0]].datacenter), member[1]))
        return {f"{name}-{ordinal}": places[name] for name, ordinal in members}

    def datacenters_at(self, stage: record.Stage) -> list[str]:
        return [name for name, current in self.record.datacenters.items() if current == stage]

    def nodes_in(self, datacenter: str) -> list[str]:
        return [name for name, node in self.nodes.items() if node.place.datacenter == datacenter]

    def wanted_in(self, datacenter: str) -> list[str]:
        return [name for name, place in self.wanted.items() if place.datacenter == datacenter]

    def serves(self, name: str) -> bool:
        """Say whether the member is a node of a datacenter that takes clients."""
        return name in self.nodes and self.record.datacenters[self.nodes[name].place.datacenter] == "serving"

    def lacks_volume(self, name: str, volume: str) -> bool:
        """Say whether the member is known to be without that volume. With no report, it is not known."""
        return not self.view.member(name).has_volume or self.report(name).volume.id not in ("", volume)

    @cached_property
    def lost(self) -> list[str]:
        """The nodes whose volumes are gone."""
        return [name for name, node in self.nodes.items() if self.lacks_volume(name, node.volume)]

    def nodes_except(self, excluded: Collection[str] = ()) -> list[str]:
        return [name for name in self.nodes if name not in excluded]

    def is_up(self, name: str) -> bool:
        """Say whether a node is up by its own report.

        A member that is cut off cannot withdraw that: see `sees`.
        """
        member = self.view.member(name)
        present = not member.leaving and not member.pilot_dead and (not member.node or member.node.ready)
        mine = name in self.nodes and self.report(name).volume.id == self.nodes[name].volume
        return bool(mine and present and member.report and member.report.healthy)

    def sees(self, witness: str, name: str) -> bool:
        """Say whether the witness sees a node up at its present address, and so not in an earlier pod."""
        sight = self.report(witness).sight
        host_id = self.nodes[name].host_id
        return sight.owners.get(host_id) == self.report(name).address and host_id not in sight.down

    def is_fresh(self, name: str) -> bool:
        """Say whether a member's report was made since the record last changed."""
        member = self.view.member(name)
        return member.answered and orders(member).serial == self.record.serial

    @cached_property
    def coordinator(self) -> str:
        """The member whose pilot runs CQL for the whole ring.

        It stays the same through an ordinary restart.
        """

        def unfit(name: str) -> tuple[bool, bool]:
            member = self.view.member(name)
            gone = name in self.lost or member.stuck or bool(member.node and not member.node.ready)
            return gone, not self.serves(name)

        return min(sorted(self.nodes), key=unfit, default="")

    @cached_property
    def keyspaces(self) -> Factors:
        """The replication factors, from the first node that is up.

        They are sure only while the schema is agreed.
        """
        told = (self.report(name).sight.keyspaces for name in sorted(self.nodes) if self.is_up(name))
        return next(told, {})

    @property
    def user_keyspaces(self) -> Factors:
        return {
            name: factors for name, factors in self.keyspaces.items() if name not in names.SYSTEM_KEYSPACES
        }

    @property
    def repaired(self) -> str:
        """The time before which every write has been repaired, or "" if some node has had no repair."""
        return min((node.repaired for node in self.nodes.values()), default="")
