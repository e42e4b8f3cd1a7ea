"""What the command line needs to know about a search cluster."""

from collections.abc import Sequence

import msgspec

from pilotage.api.schema import Json
from pilotage.api.search import SearchCluster
from pilotage.client.engine import Client
from pilotage.engines.search import flavours
from pilotage.engines.search.orders import Report


class _Search(Client):
    """The client of either flavour. A drill's default victim is the elected master."""

    process = "java"
    highlights = ("health", "master")

    def victim(self, cluster: SearchCluster) -> str:
        return cluster.status.master

    def prompts(self, arguments: Sequence[str]) -> bool:
        return not arguments or arguments[-1] == "-"

    def notes(self, report: Json) -> list[str]:
        facts = msgspec.convert(report, Report)
        found = [f"pending: {facts.pending}"] if facts.pending else []
        if survey := facts.survey:
            if survey.cause:
                found.append(f"health is {survey.health}: {survey.cause}")
            if survey.refusal:
                found.append(survey.refusal)
        return found


class Elasticsearch(_Search):
    """The command line's client for Elasticsearch."""

    name = flavours.ELASTICSEARCH.name
    infix = flavours.ELASTICSEARCH.definition.infix


class OpenSearch(_Search):
    """The command line's client for OpenSearch."""

    name = flavours.OPENSEARCH.name
    infix = flavours.OPENSEARCH.definition.infix
