"""The input and output of the hub's decisions: a frozen snapshot of a FederatedResource, and what to write."""

from collections.abc import Mapping
from datetime import datetime

from msgspec import Struct

from pilotage.api.federation import FederatedResource, FederatedStatus, Leadership, SiteEntry
from pilotage.api.operation import DatabaseOperation, OperationStatus
from pilotage.api.schema import Json
from pilotage.controller.result import Wait


class SiteView(Struct, frozen=True, kw_only=True):
    """What the hub knows of one site, and of one resource's copy there."""

    labels: dict[str, str] = {}
    namespaces: tuple[str, ...] = ()
    known: bool = True  # It has been tried since the hub started, and its caches have synced if it answered.
    away: Wait | None = None  # Why it is not reached. Then nothing below is known.
    copy: Json | None = None
    pods: tuple[Json, ...] = ()  # The copy's, if its adapter asked for them.
    refusal: Wait | None = None  # Why the last write failed.
    request: str = ""  # What became of the last DatabaseOperation that the hub created there.


class FederationView(Struct, frozen=True, kw_only=True):
    """One FederatedResource, and every Site of the hub by name."""

    resource: FederatedResource
    sites: Mapping[str, SiteView]
    operation: DatabaseOperation | None = None  # The oldest that is unfinished.
    now: datetime
    trust: Wait | None = None  # Why the hub lacks the trust Secret that the copies name.

    @property
    def name(self) -> str:
        return self.resource.metadata.name

    def row(self, site: str) -> SiteEntry:
        """Return the site's entry in the status as it was last written, or an empty one."""
        return next((row for row in self.resource.status.sites if row.name == site), SiteEntry(name=site))

    def usable(self, site: str) -> bool:
        """Return whether the site exists, is reachable, and allows the resource's namespace."""
        found = self.sites.get(site)
        return found is not None and not found.away and self.resource.metadata.namespace in found.namespaces

    def orphaned(self, first: str) -> bool:
        """Return whether the primary or founding site has lost its copy while others have theirs.

        A new copy there would start empty.
        """
        others = (row for row in self.resource.status.sites if row.name != first)
        return self.usable(first) and not self.copy(first) and any(row.occupied for row in others)

    def copy(self, site: str) -> Json | None:
        return self.sites[site].copy if site in self.sites else None

    def status(self, site: str) -> Json:
        """Return the status of the site's copy, or an empty dict."""
        return dict((self.copy(site) or {}).get("status", {}))


class Steering(Struct, frozen=True, kw_only=True):
    """An adapter's decisions that tie the copies together. Unlike a template, they reach every site at once."""

    fields: Mapping[str, Json] = {}  # To set in each site's spec. None takes a field out.
    holds: Mapping[str, Wait] = {}  # Sites that are not to be written to yet.
    primary: str = ""
    leadership: Leadership = Leadership()
    wait: Wait | None = None
    request: tuple[str, Json] | None = None  # A DatabaseOperation to create on a site.
    erase: str = ""  # A site whose copy is to be deleted with its volumes.
    operation: OperationStatus | None = None  # The new status of `FederationView.operation`.


class Decision(Struct, frozen=True, kw_only=True):
    """All that one reconciliation writes. The status is written first, since it is the hub's only memory."""

    status: FederatedStatus
    copies: Mapping[str, Json] = {}  # The object to apply on each site.
    fallbacks: Mapping[str, Json] = {}  # For a site that refuses that: its last template, with the steering.
    removals: tuple[str, ...] = ()  # The sites whose copy is deleted.
    request: tuple[str, Json] | None = None
    operation: OperationStatus | None = None
