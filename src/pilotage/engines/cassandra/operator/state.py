"""What the spec, the record and the pilots' reports say of a ring."""

from collections.abc import Collection
from functools import cached_property
from typing import Any

from msgspec.structs import replace

from pilotage.api import meta
from pilotage.api.cassandra import CassandraCluster, CassandraPool
from pilotage.cluster.actions import Record
from pilotage.cluster.plan import nodepools, records
from pilotage.cluster.view import Member, View
from pilotage.engines.cassandra import names, settings
from pilotage.engines.cassandra.operator import record as memory
from pilotage.engines.cassandra.orders import Factors, Orders, Place, Report


def orders(member: Member) -> Orders:
    return member.ordered(Orders)


class Ring:
    def __init__(self, view: View[CassandraCluster]) -> None:
        self.view, self.spec, self.base = view, view.cluster.spec, names.base(view.name)
        self.memory = records.read(view, self.base, memory.Memory, memory.FORMAT) or memory.BLANK
        self.nodes = self.memory.nodes
        self.pools = {f"{self.base}-{pool.name}": pool for pool in nodepools.declared(view, CassandraPool)}
        self._reports = {name: member.reported(Report) for name, member in view.members.items()}

    def report(self, name: str) -> Report:
        return self._reports.get(name) or Report()

    def write(self, event: str, message: str, **changes: Any) -> Record:
        return records.write(replace(self.memory, serial=self.memory.serial + 1, **changes), event, message)

    def asked(self, pool: CassandraPool) -> Place:
        return Place(
            cluster=self.spec.cluster_name or self.view.name,
            datacenter=pool.datacenter,
            rack=pool.rack or pool.name,
            tokens=pool.config.get("num_tokens", settings.TOKENS),
        )

    def place(self, set_name: str) -> Place:
        """Where a pool's nodes are, whatever the spec says by now."""
        placed = (node.place for name, node in self.nodes.items() if nodepools.set_of(name) == set_name)
        return next(placed, None) or self.asked(self.pools[set_name])

    def size(self, set_name: str) -> int:
        """What has begun to go goes first, and is then made anew."""
        if self.memory.datacenters.get(self.place(set_name).datacenter) == "closing":
            return 0
        going = [name for name in self.memory.released if nodepools.set_of(name) == set_name]
        return min([self.pools[set_name].replicas, *map(meta.ordinal, going)])

    @cached_property
    def wanted(self) -> dict[str, Place]:
        """In the order of joining: a datacenter at a time, and its racks in turn."""
        places = {name: self.place(name) for name in self.pools}
        ranks = [*self.having("serving"), *(place.datacenter for place in places.values())]
        members = [(name, ordinal) for name in self.pools for ordinal in range(self.size(name))]
        members.sort(key=lambda each: (ranks.index(places[each[0]].datacenter), each[1]))
        return {f"{name}-{ordinal}": places[name] for name, ordinal in members}

    def having(self, stage: memory.Stage) -> list[str]:
        return [name for name, each in self.memory.datacenters.items() if each == stage]

    def within(self, datacenter: str) -> list[str]:
        return [name for name, node in self.nodes.items() if node.place.datacenter == datacenter]

    def wanted_within(self, datacenter: str) -> list[str]:
        return [name for name, place in self.wanted.items() if place.datacenter == datacenter]

    def serves(self, name: str) -> bool:
        return name in self.nodes and self.memory.datacenters[self.nodes[name].place.datacenter] == "serving"

    def lacks(self, name: str, volume: str) -> bool:
        """The member is known to be without that volume. Silence is not knowledge."""
        return not self.view.member(name).has_volume or self.report(name).volume.id not in ("", volume)

    @cached_property
    def lost(self) -> list[str]:
        return [name for name, node in self.nodes.items() if self.lacks(name, node.volume)]

    def others(self, but: Collection[str] = ()) -> list[str]:
        return [name for name in self.nodes if name not in but]

    def up(self, name: str) -> bool:
        """By its own word, which a member that is cut off cannot withdraw."""
        member = self.view.member(name)
        present = not member.leaving and (not member.node or member.node.ready)
        mine = name in self.nodes and self.report(name).volume.id == self.nodes[name].volume
        return bool(mine and present and member.report and member.report.healthy)

    def sees(self, witness: str, name: str) -> bool:
        """Up, and at its present address: so the word is not about an earlier pod."""
        sight, host_id = self.report(witness).sight, self.nodes[name].host_id
        return sight.owners.get(host_id) == self.report(name).address and host_id not in sight.down

    def fresh(self, name: str) -> bool:
        member = self.view.member(name)
        return member.answered and orders(member).serial == self.memory.serial

    @cached_property
    def coordinator(self) -> str:
        """It stays the same through an ordinary restart."""

        def unfit(name: str) -> tuple[bool, bool]:
            member = self.view.member(name)
            gone = name in self.lost or member.stuck or bool(member.node and not member.node.ready)
            return gone, not self.serves(name)

        return min(sorted(self.nodes), key=unfit, default="")

    @cached_property
    def keyspaces(self) -> Factors:
        """Sure only while the nodes agree on the schema."""
        told = (self.report(name).sight.keyspaces for name in sorted(self.nodes) if self.up(name))
        return next(told, {})

    @property
    def user_keyspaces(self) -> Factors:
        return {name: each for name, each in self.keyspaces.items() if name not in names.SYSTEM_KEYSPACES}

    @property
    def repaired(self) -> str:
        return min((node.repaired for node in self.nodes.values()), default="")
