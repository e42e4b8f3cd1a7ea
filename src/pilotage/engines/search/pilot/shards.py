"""What a cluster state says of where the shards are. No I/O."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterable
from typing import Any

from msgspec import Struct

from pilotage.engines.search import names
from pilotage.engines.search.orders import Load

_ECHOES = ("same_shard", "restore_in_progress")  # Deciders that only repeat that there is no other node.


class Node(Struct):
    name: str
    attributes: dict[str, str] = {}


class Nodes(Struct):
    nodes: dict[str, Node]

    @property
    def pods(self) -> dict[str, str]:
        return {node.name: node.attributes.get(names.POD_UID, "") for node in self.nodes.values()}


class Copy(Struct):
    index: str
    shard: int
    primary: bool
    state: str

    @property
    def started(self) -> bool:
        return self.state in ("STARTED", "RELOCATING")

    @property
    def question(self) -> dict[str, object]:
        return {"index": self.index, "shard": self.shard, "primary": self.primary}


class Routing(Struct):
    """A copy that moves is under both its nodes. Every data node is listed, even with none."""

    unassigned: list[Copy]
    nodes: dict[str, list[Copy]]


class Placement(Nodes):
    """The answer of `GET /_cluster/state/nodes,routing_nodes`. A part that is missing fails to decode."""

    routing_nodes: Routing

    @property
    def held(self) -> dict[str, list[Copy]]:
        """By the names of the data nodes."""
        return {self.nodes[key].name: copies for key, copies in self.routing_nodes.nodes.items()}

    def copies(self) -> Counter[tuple[str, int]]:
        """How many started copies each shard has."""
        return Counter(
            (copy.index, copy.shard) for held in self.held.values() for copy in held if copy.started
        )

    def loads(self) -> dict[str, Load]:
        started, held = self.copies(), self.held
        starting = (copy for copies in held.values() for copy in copies if not copy.primary)
        replicated = {copy.index for copy in (*self.routing_nodes.unassigned, *starting)}
        loads = dict.fromkeys(self.pods, Load())
        for name, copies in held.items():
            sole = [
                copy.index
                for copy in copies
                if copy.primary and started[copy.index, copy.shard] <= copy.started
            ]
            exposed = min((index for index in sole if index in replicated), default="")
            loads[name] = Load(shards=len(copies), sole=len(sole), exposed=exposed)
        return loads

    def crowded(self, name: str, draining: Collection[str]) -> str:
        """Why this node can never be emptied, if an index has more copies than there would be nodes."""
        started, held = self.copies(), self.held
        staying = len(held.keys() - {*draining})
        for copy in sorted(held.get(name, ()), key=lambda copy: copy.index):
            if (count := started[copy.index, copy.shard]) > staying:
                return (
                    f"the index {copy.index} keeps {count} copies of a shard, and {staying} data "
                    f"node{'s' * (staying != 1)} would stay. Lower its number_of_replicas, or add nodes."
                )
        return ""

    def awareness(self, attributes: Iterable[str], draining: Collection[str]) -> str | None:
        """Fewer attributes, if a drain would otherwise never end.

        The server counts a zone or a host for as long as a node is there, even one that is excluded, and
        keeps a copy there. Once the node is gone it would share the copies among the others.
        """
        every: dict[str, set[str]] = defaultdict(set)
        staying: dict[str, set[str]] = defaultdict(set)
        for node in (self.nodes[key] for key in self.routing_nodes.nodes):
            for attribute, value in node.attributes.items():
                every[attribute].add(value)
                staying[attribute].update(() if node.name in draining else (value,))

        def fits(attribute: str, copies: int) -> bool:
            return len(staying[attribute]) * -(-copies // (len(every[attribute]) or 1)) >= copies

        counts, wanted = {*self.copies().values()}, list(attributes)
        kept = [
            attribute
            for attribute in wanted
            if staying[attribute] == every[attribute] or all(fits(attribute, n) for n in counts)
        ]
        return ",".join(kept) if kept != wanted else None


def objection(explanation: dict[str, Any], ignored: Collection[str]) -> str:
    """The most telling of the reasons that the other nodes give, in an allocation explanation."""
    nodes = (
        node for node in explanation.get("node_allocation_decisions", ()) if node["node_name"] not in ignored
    )
    refusals = [
        decider for node in nodes for decider in node.get("deciders", ()) if decider["decision"] == "NO"
    ]
    if telling := next((refusal for refusal in refusals if refusal["decider"] not in _ECHOES), None):
        return str(telling["explanation"])[:400].rstrip(".")
    if refusals:
        return "every data node already has a copy. Lower its number_of_replicas, or add nodes"
    return (
        str(explanation.get("allocate_explanation", "no other node can take it")).split(". ")[0].rstrip(".")
    )
