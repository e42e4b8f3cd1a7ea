"""The engines, and where their parts are."""

import pkgutil
from dataclasses import dataclass
from typing import Any

from pilotage.api import cassandra, mysql, search
from pilotage.api.schema import Definition, Problem
from pilotage.client.engine import Client


@dataclass(frozen=True)
class Wiring:
    """An engine's parts are imported when a verb needs them."""

    definition: Definition
    package: str
    class_name: str  # In its `operator.engine`, its `client` and its `federation`.

    @property
    def client(self) -> Client:
        client: Client = pkgutil.resolve_name(f"{self.package}.client:{self.class_name}")()
        return client

    def operator(self) -> Any:
        return pkgutil.resolve_name(f"{self.package}.operator.engine:{self.class_name}")()

    def problems(self, cluster: object) -> list[Problem]:
        """What the operator will refuse, and what the server will, if the engine can foresee that."""
        engine = self.operator()
        foreseen = engine.foreseen(cluster) if hasattr(engine, "foreseen") else []
        return [*engine.problems(cluster), *foreseen]


ENGINES = (
    Wiring(mysql.DEFINITION, "pilotage.engines.mysql", "MySQL"),
    Wiring(search.ELASTICSEARCH, "pilotage.engines.search", "Elasticsearch"),
    Wiring(search.OPENSEARCH, "pilotage.engines.search", "OpenSearch"),
    Wiring(cassandra.DEFINITION, "pilotage.engines.cassandra", "Cassandra"),
)
DEFINITIONS = tuple(each.definition for each in ENGINES)


def adapters() -> list[Any]:
    """For every kind that can be federated."""
    own = [pkgutil.resolve_name(f"{each.package}.federation:{each.class_name}")() for each in ENGINES]
    return [*pkgutil.resolve_name("pilotage.federation.adapters:BUILT_IN"), *own]
