"""A search cluster as the command line sees it."""

from collections.abc import Sequence

import msgspec

from pilotage.api.schema import Json
from pilotage.api.search import SearchCluster
from pilotage.client.engine import Client
from pilotage.engines.search import flavours
from pilotage.engines.search.orders import Report


class _Search(Client):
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
            found += [f"health is {survey.health}: {survey.cause}"] if survey.cause else []
            found += [survey.refusal] if survey.refusal else []
        return found


class Elasticsearch(_Search):
    name, infix = flavours.ELASTICSEARCH.name, flavours.ELASTICSEARCH.definition.infix


class OpenSearch(_Search):
    name, infix = flavours.OPENSEARCH.name, flavours.OPENSEARCH.definition.infix
