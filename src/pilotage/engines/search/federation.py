"""Federation of search clusters: each site runs its own, with the others as remotes named after their sites."""

from collections.abc import Mapping

from pilotage.api.schema import Json
from pilotage.engines.search import flavours
from pilotage.federation.adapters import Pooled, addresses
from pilotage.federation.view import FederationView, Steering

SEEDS = 3


class _Search(Pooled):
    """The federation adapter of either flavour."""

    def __init__(self, flavour: flavours.Flavour) -> None:
        super().__init__(flavour.definition.kind)
        self.engine = flavour.name

    def steer(self, view: FederationView, wanted: Mapping[str, Json]) -> Steering:
        """Return each site's `remoteClusters`: a few node addresses of every other site, and the user's own."""
        seeds = {name: addresses(view.sites[name].pods)[:SEEDS] for name in wanted if name in view.sites}
        fields = {}
        for site, body in wanted.items():
            # A remote whose nodes are unknown just now keeps the seeds that it had.
            current = (view.copy(site) or {}).get("spec", {}).get("remoteClusters", ())
            remotes = {remote["name"]: remote for remote in current if remote["name"] in wanted}
            remotes |= {
                name: {"name": name, "seeds": [f"{_bracketed(address)}:9300" for address in found]}
                for name, found in seeds.items()
                if found and name != site
            }
            remotes |= {remote["name"]: remote for remote in body.get("spec", {}).get("remoteClusters", ())}
            fields[site] = {"remoteClusters": [remotes[name] for name in sorted(remotes)] or None}
        return Steering(fields=fields)


def _bracketed(address: str) -> str:
    return f"[{address}]" if ":" in address else address


class Elasticsearch(_Search):
    """The federation adapter for Elasticsearch."""

    def __init__(self) -> None:
        super().__init__(flavours.ELASTICSEARCH)


class OpenSearch(_Search):
    """The federation adapter for OpenSearch."""

    def __init__(self) -> None:
        super().__init__(flavours.OPENSEARCH)
