"""One FederatedResource and its sites, as frozen data for the decisions; and what they decide."""

from collections.abc import Mapping
from datetime import datetime

from msgspec import Struct

from pilotage.api.federation import FederatedResource, FederatedStatus, Leadership, Row
from pilotage.api.operation import DatabaseOperation, OperationStatus
from pilotage.api.schema import Json
from pilotage.controller.result import Wait


class SiteView(Struct, frozen=True, kw_only=True):
    labels: dict[str, str] = {}
    namespaces: tuple[str, ...] = ()
    known: bool = True  # It has been tried since the hub started, and its caches have synced if it answered.
    away: Wait | None = None  # Why it is not reached. Then nothing below is known.
    copy: Json | None = None
    pods: tuple[Json, ...] = ()  # The copy's, if its adapter asked for them.
    refusal: Wait | None = None  # Of the last write.
    request: str = ""  # What became of the last DatabaseOperation that was ordered there.


class Fleet(Struct, frozen=True, kw_only=True):
    resource: FederatedResource
    sites: Mapping[str, SiteView]
    operation: DatabaseOperation | None = None  # The oldest that is unfinished.
    now: datetime

    @property
    def name(self) -> str:
        return self.resource.metadata.name

    def row(self, site: str) -> Row:
        """As of the last pass."""
        return next((each for each in self.resource.status.sites if each.name == site), Row(name=site))

    def usable(self, site: str) -> bool:
        found = self.sites.get(site)
        return found is not None and not found.away and self.resource.metadata.namespace in found.namespaces

    def orphaned(self, first: str) -> bool:
        """The site that came first has no copy any more, and others have. A new one there would be empty."""
        others = (each for each in self.resource.status.sites if each.name != first)
        return self.usable(first) and not self.copy(first) and any(each.occupied for each in others)

    def copy(self, site: str) -> Json | None:
        return self.sites[site].copy if site in self.sites else None

    def status(self, site: str) -> Json:
        return dict((self.copy(site) or {}).get("status", {}))


class Steering(Struct, frozen=True, kw_only=True):
    """What ties the copies of one kind together. It reaches every site at once."""

    fields: Mapping[str, Json] = {}  # To set in each site's spec. None takes a field out.
    holds: Mapping[str, Wait] = {}  # Sites that are not to be written to yet.
    primary: str = ""
    leadership: Leadership = Leadership()
    wait: Wait | None = None
    request: tuple[str, Json] | None = None  # A DatabaseOperation to create on a site.
    erase: str = ""  # A site whose copy is to be deleted with its volumes.
    operation: OperationStatus | None = None  # How the fleet's own operation stands.


class Decision(Struct, frozen=True, kw_only=True):
    """The status is written first, since it is the hub's only memory."""

    status: FederatedStatus
    copies: Mapping[str, Json] = {}
    fallbacks: Mapping[str, Json] = {}  # For a site that refuses its copy: the last one, steered.
    removals: tuple[str, ...] = ()
    request: tuple[str, Json] | None = None
    operation: OperationStatus | None = None
