"""Suspends Pilotage's default awareness attributes while they alone keep a shard copy from a node. No I/O.

The server puts no more than an even share of a shard's copies in one zone or on one host, even if that leaves a
copy with no node. But it also leaves a copy where it is for as long as it has no better place, and moves it when
it has. So a short suspension gives both: every copy has a node, and copies are apart wherever they can be.

For example, host A has three data pods and host B has one, and an index wants four copies:

1. A may have two, so the server explains that only `awareness` keeps the fourth copy from A's third pod.
2. `k8s_node_name` is suspended, and the copy is assigned there.
3. Nothing waits any more, so the attribute is put back. The copy stays, and new indices are spread as before.
"""

from collections.abc import Iterable, Mapping, Sequence

from pilotage.api.schema import Json
from pilotage.engines.search import names
from pilotage.engines.search.pilot.steering import Current, split
from pilotage.engines.search.settings import AWARENESS, DEFAULTS

_FORCED = "cluster.routing.allocation.awareness.force."


def attributes(current: Current, settings: Mapping[str, str | tuple[str, ...]]) -> list[str]:
    """Return the attributes that would be in force without Pilotage's cluster settings."""
    value = current.user_value(AWARENESS)
    in_file = settings.get(AWARENESS, DEFAULTS[AWARENESS])
    return split(value if value is not None else in_file if isinstance(in_file, str) else ",".join(in_file))


def is_default(current: Current, settings: Mapping[str, str | tuple[str, ...]]) -> bool:
    """Return whether the user has left awareness to Pilotage. Their own rules may mean to leave a copy unassigned."""
    forced = any(name.startswith(_FORCED) for name in (*settings, *current.persistent, *current.transient))
    return not forced and ",".join(attributes(current, settings)) == DEFAULTS[AWARENESS]


def to_suspend(suspended: frozenset[str], explanations: Sequence[Json]) -> frozenset[str]:
    """Return the attributes to suspend from now on, given the server's explanations of the copies that wait."""
    for name in (
        names.HOST,
        names.ZONE,
    ):  # Sharing a host within a zone's share comes before exceeding that share.
        if name not in suspended and any(_alone_blocks(name, explanation) for explanation in explanations):
            return suspended | {name}
    return suspended if any(_verdicts(explanation) - {"no"} for explanation in explanations) else frozenset()


def _verdicts(explanation: Json) -> set[str]:
    return {node["node_decision"].lower() for node in explanation.get("node_allocation_decisions", ())}


def _alone_blocks(attribute: str, explanation: Json) -> bool:
    """Return whether no node takes the copy, and one would but for this attribute."""

    def only_cause(deciders: Iterable[Json]) -> bool:
        refusals = [decider for decider in deciders if decider["decision"] == "NO"]
        return [decider["decider"] for decider in refusals] == ["awareness"] and (
            f"attribute [{attribute}]" in refusals[0]["explanation"]
        )

    nodes = explanation.get("node_allocation_decisions", ())
    return _verdicts(explanation) == {"no"} and any(only_cause(node.get("deciders", ())) for node in nodes)
