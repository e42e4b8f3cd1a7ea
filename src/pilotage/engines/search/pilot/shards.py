"""Reads from a cluster state where the shards are, and why they cannot move. No I/O."""

import math
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable
from typing import Any

from msgspec import Struct

from pilotage.engines.search import names
from pilotage.engines.search.orders import Load

_TIER = "data_tier"
_UNINFORMATIVE_DECIDERS = (
    "same_shard",
    "restore_in_progress",
)  # Deciders that only repeat that there is no other node.


class SearchNode(Struct):
    """One server, as the cluster state lists it."""

    name: str
    attributes: dict[str, str] = {}
    roles: list[str] = []


class Nodes(Struct):
    """The answer of `GET /_cluster/state/nodes`: the servers, by their IDs."""

    nodes: dict[str, SearchNode]

    @property
    def pods(self) -> dict[str, str]:
        """The UID of each server's pod, by its name."""
        return {node.name: node.attributes.get(names.POD_UID, "") for node in self.nodes.values()}


class ShardCopy(Struct):
    """A primary or a replica of one shard."""

    index: str
    shard: int
    primary: bool
    state: str

    @property
    def started(self) -> bool:
        return self.state in ("STARTED", "RELOCATING")

    @property
    def explain_request(self) -> dict[str, object]:
        """The body that asks the allocation explain API about this copy."""
        return {"index": self.index, "shard": self.shard, "primary": self.primary}


class Routing(Struct):
    """The shard copies that have no node, and those on each node.

    A copy that moves is under both its nodes. Every data node is listed, even with none.
    """

    unassigned: list[ShardCopy]
    nodes: dict[str, list[ShardCopy]]


class Placement(Nodes):
    """The answer of `GET /_cluster/state/nodes,routing_nodes`. A part that is missing fails to decode."""

    routing_nodes: Routing

    @property
    def held(self) -> dict[str, list[ShardCopy]]:
        """The copies on each data node, by its name."""
        return {self.nodes[key].name: copies for key, copies in self.routing_nodes.nodes.items()}

    def copies(self) -> Counter[tuple[str, int]]:
        """Return how many started copies each shard has."""
        return Counter(
            (copy.index, copy.shard) for held in self.held.values() for copy in held if copy.started
        )

    def loads(self) -> dict[str, Load]:
        """Return the Load of every node, by its name."""
        started = self.copies()
        held = self.held
        starting = (copy for copies in held.values() for copy in copies if not copy.primary)
        replicated = {copy.index for copy in (*self.routing_nodes.unassigned, *starting)}
        loads = dict.fromkeys(self.pods, Load())
        for name, copies in held.items():
            sole = [
                copy.index
                for copy in copies
                if copy.primary and started[copy.index, copy.shard] <= (1 if copy.started else 0)
            ]
            exposed = min((index for index in sole if index in replicated), default="")
            loads[name] = Load(shards=len(copies), sole=len(sole), exposed=exposed)
        return loads

    def too_many_copies(self, name: str, draining: Collection[str]) -> str:
        """Return why this node can never be emptied, if a shard has more copies than there would be nodes."""
        started = self.copies()
        held = self.held
        staying = len(held.keys() - {*draining})
        for copy in sorted(held.get(name, ()), key=lambda copy: copy.index):
            if (count := started[copy.index, copy.shard]) > staying:
                nodes = "node" if staying == 1 else "nodes"
                return (
                    f"the index {copy.index} keeps {count} copies of a shard, and {staying} data "
                    f"{nodes} would stay. Lower its number_of_replicas, or add nodes."
                )
        return ""

    def emptied_tiers(self, draining: Collection[str]) -> set[str]:
        """Return the data tiers that would have no node after the drain. The role `data` is in every tier."""
        staying = {role for node in self.nodes.values() if node.name not in draining for role in node.roles}
        leaving = {role for node in self.nodes.values() if node.name in draining for role in node.roles}
        emptied = {role for role in leaving - staying if role == "data" or role.startswith("data_")}
        has_tiers = any(role.startswith("data_") for role in staying)
        return emptied if has_tiers and "data" not in staying else set()

    def awareness(self, attributes: Iterable[str], draining: Collection[str]) -> str | None:
        """Return the awareness attributes without those that would keep a drain from ending, or None if none
        would.

        The server counts a zone or a host for as long as a node is there, even one that is excluded, and
        keeps a copy there. Once the node is gone it would share the copies among the others.
        """
        present: dict[str, set[str]] = defaultdict(set)
        staying: dict[str, set[str]] = defaultdict(set)
        for node in (self.nodes[key] for key in self.routing_nodes.nodes):
            for attribute, value in node.attributes.items():
                present[attribute].add(value)
                if node.name not in draining:
                    staying[attribute].add(value)

        def fits(attribute: str, copies: int) -> bool:
            most_per_value = math.ceil(copies / (len(present[attribute]) or 1))
            return len(staying[attribute]) * most_per_value >= copies

        counts = {*self.copies().values()}
        wanted = list(attributes)
        kept = [
            attribute
            for attribute in wanted
            if staying[attribute] == present[attribute] or all(fits(attribute, n) for n in counts)
        ]
        return ",".join(kept) if kept != wanted else None


def allocation_obstacle(explanation: dict[str, Any], ignored: Collection[str]) -> str:
    """Return the most informative reason, in an allocation explanation, why no other node takes a shard."""
    by_node = [
        [decider for decider in node.get("deciders", ()) if decider["decision"] == "NO"]
        for node in explanation.get("node_allocation_decisions", ())
        if node["node_name"] not in ignored
    ]
    in_tier = [found for found in by_node if all(decider["decider"] != _TIER for decider in found)]
    if by_node and not in_tier:
        why = next(decider["explanation"] for decider in by_node[0] if decider["decider"] == _TIER)
        return f"no other node is in its tier ({why}). Add one, or change the index's _tier_preference"
    # Whatever else speaks against a node that has a copy already, that is the reason.
    free = [found for found in in_tier if all(decider["decider"] != "same_shard" for decider in found)]
    refusals = [decider for found in free for decider in found]
    if informative := next(
        (refusal for refusal in refusals if refusal["decider"] not in _UNINFORMATIVE_DECIDERS), None
    ):
        return str(informative["explanation"])[:400].rstrip(".")
    if refusals or free != in_tier:
        which = "data node" if in_tier == by_node else "node of its tier"
        return f"every {which} already has a copy. Lower its number_of_replicas, or add nodes"
    return (
        str(explanation.get("allocate_explanation", "no other node can take it")).split(". ")[0].rstrip(".")
    )
