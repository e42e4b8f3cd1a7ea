"""The list of engines, which wires each one into the operator, the CRDs and the verbs.

An engine's parts are imported only when they are needed, so that a verb starts fast. Each import is in a
function with a return type, so that mypy checks the part against its interface.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from pilotage.api import cassandra, mysql, search
from pilotage.api.schema import Definition, Problem
from pilotage.client.engine import Client

if TYPE_CHECKING:
    from pilotage.backup.controller.policy import BackupEngine
    from pilotage.federation.adapters import Adapter
    from pilotage.forecast.servers import Servers


@dataclass(frozen=True)
class Wiring:
    """One kind of cluster: its CRD, and the functions that load its engine's parts."""

    definition: Definition
    load_client: Callable[[], Client]
    load_engine: "Callable[[], BackupEngine[Any]]"
    load_adapter: "Callable[[], Adapter]"
    load_servers: "Callable[[], Servers]"
    # What the server will refuse in a spec, for `pilotage check`. The operator holds nothing for these.
    predict_problems: Callable[[Any], list[Problem]] = lambda _: []

    @property
    def client(self) -> Client:
        return self.load_client()

    def problems(self, cluster: object) -> list[Problem]:
        """Return what the operator will refuse in a spec, and what the server will if the engine can tell."""
        return [*self.load_engine().problems(cluster), *self.predict_problems(cluster)]


def _mysql_client() -> Client:
    from pilotage.engines.mysql.client import MySQL

    return MySQL()


def _mysql_engine() -> "BackupEngine[mysql.MySQLCluster]":
    from pilotage.engines.mysql.operator.engine import MySQL

    return MySQL()


def _mysql_adapter() -> "Adapter":
    from pilotage.engines.mysql.federation import MySQL

    return MySQL()


def _mysql_predictions(cluster: mysql.MySQLCluster) -> list[Problem]:
    from pilotage.engines.mysql.operator.validation import predicted_problems

    return predicted_problems(cluster)


def _mysql_servers() -> "Servers":
    from pilotage.engines.mysql.forecast import MySQLServers

    return MySQLServers()


def _elasticsearch_client() -> Client:
    from pilotage.engines.search.client import Elasticsearch

    return Elasticsearch()


def _elasticsearch_engine() -> "BackupEngine[search.SearchCluster]":
    from pilotage.engines.search.operator.engine import Elasticsearch

    return Elasticsearch()


def _elasticsearch_adapter() -> "Adapter":
    from pilotage.engines.search.federation import Elasticsearch

    return Elasticsearch()


def _opensearch_client() -> Client:
    from pilotage.engines.search.client import OpenSearch

    return OpenSearch()


def _opensearch_engine() -> "BackupEngine[search.SearchCluster]":
    from pilotage.engines.search.operator.engine import OpenSearch

    return OpenSearch()


def _opensearch_adapter() -> "Adapter":
    from pilotage.engines.search.federation import OpenSearch

    return OpenSearch()


def _search_servers() -> "Servers":
    from pilotage.engines.search.forecast import SearchServers

    return SearchServers()


def _cassandra_client() -> Client:
    from pilotage.engines.cassandra.client import Cassandra

    return Cassandra()


def _cassandra_engine() -> "BackupEngine[cassandra.CassandraCluster]":
    from pilotage.engines.cassandra.operator.engine import Cassandra

    return Cassandra()


def _cassandra_adapter() -> "Adapter":
    from pilotage.engines.cassandra.federation import Cassandra

    return Cassandra()


def _cassandra_servers() -> "Servers":
    from pilotage.engines.cassandra.forecast import CassandraServers

    return CassandraServers()


ENGINES = (
    Wiring(
        mysql.DEFINITION, _mysql_client, _mysql_engine, _mysql_adapter, _mysql_servers, _mysql_predictions
    ),
    Wiring(
        search.ELASTICSEARCH,
        _elasticsearch_client,
        _elasticsearch_engine,
        _elasticsearch_adapter,
        _search_servers,
    ),
    Wiring(search.OPENSEARCH, _opensearch_client, _opensearch_engine, _opensearch_adapter, _search_servers),
    Wiring(
        cassandra.DEFINITION, _cassandra_client, _cassandra_engine, _cassandra_adapter, _cassandra_servers
    ),
)
DEFINITIONS = tuple(engine.definition for engine in ENGINES)


def adapters() -> "list[Adapter]":
    """Return an adapter for every kind that can be federated."""
    from pilotage.federation.adapters import BUILT_IN

    return [*BUILT_IN, *(engine.load_adapter() for engine in ENGINES)]
