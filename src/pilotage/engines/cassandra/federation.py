"""Cassandra across sites: one ring, with a datacenter on each. One site founds it, and the others join in turn."""

from collections.abc import Mapping

from pilotage.api import cassandra
from pilotage.api.reasons import Reason
from pilotage.api.schema import Json
from pilotage.controller.result import Wait
from pilotage.engines.cassandra import names
from pilotage.federation.adapters import Pooled, addresses, restore_on_first_only
from pilotage.federation.view import FederationView, Steering

SEEDS_PER_SITE = 3
MAX_SEEDS = 16


class Cassandra(Pooled):
    """Tells the hub how to spread a CassandraCluster over sites."""

    engine = names.ENGINE

    def __init__(self) -> None:
        super().__init__(cassandra.KIND)

    def prepared(self, name: str, site: str, body: Json) -> Json:
        """Put all of a site's pools in a datacenter that is named after the site."""
        body = super().prepared(name, site, body)
        pools = [pool | {"datacenter": site} for pool in body["spec"]["nodePools"]]
        return body | {"spec": body["spec"] | {"nodePools": pools}}

    def steer(self, view: FederationView, wanted: Mapping[str, Json]) -> Steering:
        """Give every site but the founder its seeds, and let new sites join one at a time."""
        copies = {name: copy for name in view.sites if (copy := view.copy(name))}
        founder = self._founder(view, wanted, copies)
        blockers = [name for name, copy in copies.items() if self.trouble(copy)]
        # A join waits for every node of the ring, so a site that cannot be reached holds up a new one.
        for status in view.resource.status.sites:
            if status.occupied and not view.usable(status.name):
                blockers.append(status.name)
        if founder not in copies:
            blockers.append(founder)
        awaited = blockers[0] if blockers else ""
        fields: dict[str, Json] = {}
        holds: dict[str, Wait] = {}
        if view.orphaned(founder):
            holds[founder] = Wait(
                Reason.FOUNDER_COPY_LOST,
                "Its copy, which founded the ring, is gone. Apply it there again, to take back its volumes.",
            )
        for site in dict.fromkeys([*wanted, *copies]):
            if site == founder:
                continue
            others = sorted((name for name in copies if name != site), key=lambda name: name != founder)
            seeds = [
                address for other in others for address in addresses(view.sites[other].pods)[:SEEDS_PER_SITE]
            ]
            if site not in copies and view.usable(site):
                if awaited or not seeds or not founder:
                    holds[site] = Wait(
                        Reason.AWAITING_TURN, f"It joins the ring once {awaited or 'its founder'} is healthy."
                    )
                awaited = awaited or site
            # With no seeds, it would take itself for a founder. So it keeps those that it has.
            seeds = seeds[:MAX_SEEDS] or copies.get(site, {"spec": {}})["spec"].get("externalSeeds")
            fields[site] = {"externalSeeds": seeds, "users": None} | restore_on_first_only(
                copies.get(site), False
            )
        return Steering(fields=fields, holds=holds, primary=founder)

    @staticmethod
    def _founder(view: FederationView, wanted: Mapping[str, Json], copies: Mapping[str, Json]) -> str:
        """Return the site that founded the ring, or that is to found it if there is no ring yet."""
        status = view.resource.status
        if copies or any(site.occupied for site in status.sites):
            unseeded = (name for name, copy in copies.items() if not copy["spec"].get("externalSeeds"))
            return status.primary_site or next(unseeded, "")
        return next(filter(view.usable, wanted), "")

    def drained(self, view: FederationView, site: str, copy: Json) -> Wait | Json | None:
        """Scale a leaving site to no nodes before its copy is deleted. The founder cannot leave."""
        if site == view.resource.status.primary_site:
            return Wait(
                Reason.FOUNDER_LEAVING,
                "It founded the ring and manages its users, so its copy stays: place it again.",
            )
        pools = copy["spec"]["nodePools"]
        if any(pool["replicas"] for pool in pools) or self.trouble(copy) or copy["status"].get("ring"):
            # The template says which keyspaces may give the datacenter up.
            factors = {
                key: view.resource.spec.template["spec"].get(key) for key in ("datacenters", "keyspaces")
            }
            return {"nodePools": [pool | {"replicas": 0} for pool in pools]} | factors
        return None
