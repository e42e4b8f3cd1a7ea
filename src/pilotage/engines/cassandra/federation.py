"""Cassandra across sites: one ring, with a datacenter on each. One site founds it, and the others join in turn."""

from collections.abc import Mapping

from pilotage.api import cassandra
from pilotage.api.schema import Json
from pilotage.controller.result import Wait
from pilotage.engines.cassandra import names
from pilotage.federation.adapters import Pooled, addresses, first_only
from pilotage.federation.view import Fleet, Steering

SEEDS = 3  # From each other site.
MOST_SEEDS = 16


class Cassandra(Pooled):
    engine = names.ENGINE

    def __init__(self) -> None:
        super().__init__(cassandra.KIND)

    def prepared(self, name: str, site: str, body: Json) -> Json:
        body = super().prepared(name, site, body)
        pools = [each | {"datacenter": site} for each in body["spec"]["nodePools"]]
        return body | {"spec": body["spec"] | {"nodePools": pools}}

    def steer(self, fleet: Fleet, wanted: Mapping[str, Json]) -> Steering:
        copies = {name: copy for name in fleet.sites if (copy := fleet.copy(name))}
        founder = self._founder(fleet, wanted, copies)
        unwell = [name for name, copy in copies.items() if self.trouble(copy)]
        # A join waits for every node of the ring, so a site that is away holds up a new one.
        away = [
            each.name for each in fleet.resource.status.sites if each.occupied and not fleet.usable(each.name)
        ]
        ahead = next(iter([*unwell, *away, *[founder] * (founder not in copies)]), "")
        fields: dict[str, Json] = {}
        gone = Wait("FounderCopyLost", "Its copy is gone. Apply it there again, to take back its volumes.")
        holds = {founder: gone} if fleet.orphaned(founder) else {}
        for site in dict.fromkeys([*wanted, *copies]):
            if site == founder:
                continue
            others = sorted((each for each in copies if each != site), key=lambda each: each != founder)
            seeds = [each for other in others for each in addresses(fleet.sites[other].pods)[:SEEDS]][
                :MOST_SEEDS
            ]
            if site not in copies and fleet.usable(site):
                if ahead or not seeds or not founder:
                    holds[site] = Wait(
                        "AwaitingTurn", f"It joins the ring once {ahead or 'its founder'} is healthy."
                    )
                ahead = ahead or site
            # With no seeds, it would take itself for a founder.
            seeds = seeds or copies.get(site, {"spec": {}})["spec"].get("externalSeeds")
            fields[site] = {"externalSeeds": seeds, "users": None} | first_only(copies.get(site), False)
        return Steering(fields=fields, holds=holds, primary=founder)

    @staticmethod
    def _founder(fleet: Fleet, wanted: Mapping[str, Json], copies: Mapping[str, Json]) -> str:
        status = fleet.resource.status
        if copies or any(each.occupied for each in status.sites):
            unseeded = (name for name, copy in copies.items() if not copy["spec"].get("externalSeeds"))
            return status.primary_site or next(unseeded, "")
        return next(filter(fleet.usable, wanted), "")

    def drained(self, fleet: Fleet, site: str, copy: Json) -> Wait | Json | None:
        if site == fleet.resource.status.primary_site:
            return Wait(
                "FounderLeaving",
                "It founded the ring and manages its users, so its copy stays: place it again.",
            )
        pools = copy["spec"]["nodePools"]
        if any(each["replicas"] for each in pools) or self.trouble(copy) or copy["status"].get("ring"):
            # The template says which keyspaces may give the datacenter up.
            datacenters = fleet.resource.spec.template["spec"].get("datacenters")
            return {"nodePools": [each | {"replicas": 0} for each in pools], "datacenters": datacenters}
        return None
