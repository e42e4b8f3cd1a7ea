"""The engines, and what the verbs need from each."""

import pkgutil
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Protocol

from pilotage.api import mysql, search
from pilotage.api.schema import Definition, Json, Problem

if TYPE_CHECKING:
    from pilotage.kube.client import Kube


class Client(Protocol):
    """An engine as seen from outside its pods. `cluster` is the engine's own model."""

    ENGINE: str
    CONTAINER: str

    async def primary(self, kube: "Kube", namespace: str, name: str) -> tuple[str, str]:
        """The pod that clients reach, and a mark that changes with every election."""

    def cluster_of(self, pod: str) -> str:
        """The cluster in which a member has this name, or nothing."""

    def failover_seconds(self, cluster: Any) -> float: ...

    def credentials(self, cluster: Any, user: str | None) -> str:
        """The name of a user's Secret, or of the administrator's."""

    def shell(self, secret: str, arguments: Sequence[str]) -> list[str]:
        """The command, in a member's container, of a shell that is logged in."""

    def crash(self) -> list[str]:
        """The command, in a member's container, that kills its server."""

    def writers(self, credentials_folder: str) -> list[str]:
        """The command, in the pilot image, of a drill's writers."""

    def notes(self, report: Json) -> list[str]:
        """What a person should know of a member's report."""

    def holdings(self, report: Json) -> Json:
        """The facts by which a person picks the member to recover from."""


@dataclass(frozen=True)
class Wiring:
    """An engine's parts are imported when a verb needs them."""

    definition: Definition
    package: str
    operator_class: str

    @property
    def client(self) -> Client:
        client: Client = pkgutil.resolve_name(f"{self.package}.client")
        return client

    def operator(self) -> Any:
        return pkgutil.resolve_name(f"{self.package}.operator.engine:{self.operator_class}")()

    def problems(self, cluster: object) -> list[Problem]:
        return list(self.operator().problems(cluster))


ENGINES = (
    Wiring(mysql.DEFINITION, "pilotage.engines.mysql", "MySQL"),
    Wiring(search.ELASTICSEARCH, "pilotage.engines.search", "Elasticsearch"),
    Wiring(search.OPENSEARCH, "pilotage.engines.search", "OpenSearch"),
)
DEFINITIONS = tuple(each.definition for each in ENGINES)
