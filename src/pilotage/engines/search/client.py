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
    operations = (*Client.operations, "recover")
    highlights = ("health", "master")

    def victim(self, cluster: SearchCluster) -> str:
        return cluster.status.master

    def prompts(self, arguments: Sequence[str]) -> bool:
        return not arguments or arguments[-1] == "-"

    def notes(self, report: Json) -> list[str]:
        facts = msgspec.convert(report, Report)
        found = [f"pending: {why}" for why in (facts.pending, facts.keystore_problem) if why]
        if survey := facts.survey:
            if survey.cause:
                found.append(f"health is {survey.health}: {survey.cause}")
            if survey.refusal:
                found.append(survey.refusal)
        return found

    def holdings(self, report: Json) -> Json:
        """Return which cluster state a master holds. It says so after ten seconds with no elected master."""
        term, version = msgspec.convert(report, Report).accepted or (None, None)
        return {"term": term, "version": version}


class Elasticsearch(_Search):
    """The command line's client for Elasticsearch."""

    name = flavours.ELASTICSEARCH.name
    infix = flavours.ELASTICSEARCH.definition.infix


class OpenSearch(_Search):
    """The command line's client for OpenSearch."""

    name = flavours.OPENSEARCH.name
    infix = flavours.OPENSEARCH.definition.infix
