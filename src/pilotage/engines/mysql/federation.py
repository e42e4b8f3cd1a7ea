"""MySQL across sites: one takes writes, and the others are whole clusters that follow it.

Invariants: the hub never opens a site. It closes one, and then asks another's own operator for a promotion that
waits for every transaction. It yields to any site that is writable in a later epoch.
"""

from collections.abc import Iterator, Mapping

from msgspec.structs import replace

from pilotage.api import mysql
from pilotage.api.federation import Leadership
from pilotage.api.operation import DatabaseOperation, OperationStatus
from pilotage.api.reasons import Reason
from pilotage.api.schema import Json, Problem
from pilotage.controller.result import Wait
from pilotage.engines.mysql import names
from pilotage.federation.adapters import Database, restore_on_first_only
from pilotage.federation.view import FederationView, Steering

USER = "federation"
_GRANT = {"database": "*", "privileges": ["REPLICATION SLAVE", "REPLICATION CLIENT", "BACKUP_ADMIN"]}


class MySQL(Database):
    """The hub's adapter for MySQLCluster."""

    most = mysql.MAX_REPLICAS
    has_primary = True

    def __init__(self) -> None:
        super().__init__(mysql.KIND)

    def problems(self, name: str, template: Json, scheduled: bool) -> Iterator[Problem]:
        if "replicaOf" in template.get("spec", {}):
            yield Problem(("spec", "template", "spec", "replicaOf"), "the hub says which site follows which")

    def prepared(self, name: str, site: str, body: Json) -> Json:
        """Return a site's copy, with the user by which the sites replicate, and 3 replicas by default."""
        body = super().prepared(name, site, body)
        users = [*body["spec"].get("users", ()), {"name": USER, "grants": [_GRANT]}]
        return body | {"spec": {"replicas": 3} | body["spec"] | {"users": users}}

    def steer(self, view: FederationView, wanted: Mapping[str, Json]) -> Steering:
        """Decide which site takes the writes, and which source each of the others follows."""
        return _SteeringPlanner(self, view, wanted).steer()

    def drained(self, view: FederationView, site: str, copy: Json) -> Wait | None:
        """Return why a site's copy may not be removed yet, or None if it may."""
        status = view.resource.status
        if (
            site in (status.primary_site, status.leadership.moving_to)
            or _replication_status(view, site).get("role") == "Writable"
        ):
            return Wait(
                Reason.PRIMARY_SITE_LEAVING,
                "This site takes the writes, so its copy stays: set primarySite to another site.",
            )
        return None


def _replication_status(view: FederationView, site: str) -> Json:
    return dict(view.status(site).get("replication", {}))


def _predates_required_tls(copy: Json) -> bool:
    status = copy.get("status", {})
    return bool(status.get("clusterID")) and not status.get("tlsByDefault")


def _admits_plain_clients(copy: Json) -> bool:
    return not copy["spec"].get("tls", {}).get("required", not _predates_required_tls(copy))


class _SteeringPlanner:
    """Works out one `Steering`: the primary site, a move of the writes, and each site's `replicaOf`."""

    def __init__(self, adapter: MySQL, view: FederationView, wanted: Mapping[str, Json]) -> None:
        self._adapter = adapter
        self._view = view
        self._wanted = wanted
        self._copies = [name for name in view.sites if view.copy(name)]
        status = view.resource.status
        ids = {
            *status.leadership.cluster_ids,
            *(view.status(name).get("clusterID", "") for name in self._copies),
        }
        self._primary = status.primary_site
        self._leadership = replace(status.leadership, cluster_ids=tuple(sorted(ids - {""})))

    def steer(self) -> Steering:
        view = self._view
        self._accept_later_epoch()
        if wait := self._choose_first_primary():
            return Steering(
                holds=dict.fromkeys([*self._wanted, *self._copies], wait),
                leadership=self._leadership,
                wait=wait,
            )
        wait = self._follow_spec()
        progress, erase = self._advance_operation(view.operation) if view.operation else (None, "")
        fields = {}
        holds = {}
        for site in dict.fromkeys([*self._wanted, *self._copies]):
            source = self._leadership.moving_to if site == self._primary else self._primary
            order = self._order(source) if source else None
            if (
                not (copy := view.copy(site))
                and source
                and (not order or self._why_unhealthy(source) or self._leadership.moving_to)
            ):
                holds[site] = Wait(
                    Reason.AWAITING_SOURCE,
                    f"This site's copy is created once {source} is healthy, and takes writes.",
                )
            # While its source is away, a site keeps the order that it has.
            kept = copy["spec"].get("replicaOf") if copy and source else None
            fields[site] = (
                {"replicaOf": order or kept}
                | restore_on_first_only(copy, site == self._primary)
                | self._tls_fields(site)
            )
        if view.orphaned(self._primary):
            advice = (
                "Apply it there again to take back its volumes, or run `pilotage promote` on another site."
            )
            holds[self._primary] = wait = Wait(
                Reason.PRIMARY_COPY_LOST, f"The copy on {self._primary} is gone. {advice}"
            )
        moving, request = self._advance_move()
        return Steering(
            fields=fields,
            holds=holds,
            primary=self._primary,
            leadership=self._leadership,
            wait=moving or wait,
            request=request,
            erase=erase,
            operation=progress,
        )

    def _tls_fields(self, site: str) -> Json:
        """Have a new site admit clients without TLS where the others do, and the template does not say."""
        copy = self._view.copy(site)
        if (copy and _predates_required_tls(copy)) or not (body := self._wanted.get(site, copy)):
            return {}
        tls = body["spec"].get("tls", {})
        if "required" in tls and site in self._wanted:
            return {}
        copies = (self._view.copy(name) for name in self._copies)
        admitted = any(_admits_plain_clients(other) for other in copies if other)
        return {"tls": {"required": False} | tls} if admitted else {}

    def _accept_later_epoch(self) -> None:
        """Accept a site that is writable in a later epoch as the primary, as after a forced promotion."""
        roles = {name: _replication_status(self._view, name) for name in self._copies}
        writable = {
            name: role.get("epoch", 0) for name, role in roles.items() if role.get("role") == "Writable"
        }
        best = max(
            writable, key=lambda name: (writable[name], name == self._leadership.moving_to, name), default=""
        )
        # A site that missed a move is promoted into the same epoch as the one that has since been lost.
        lost = self._leadership.epoch > 0 and not self._view.copy(self._primary)
        least_epoch = self._leadership.epoch if lost else self._leadership.epoch + 1
        if best and (writable[best] >= least_epoch or not self._primary):
            requested = self._leadership.requested if self._primary else self._view.resource.spec.primary_site
            self._primary, self._leadership = (
                best,
                replace(self._leadership, epoch=writable[best], moving_to="", requested=requested),
            )

    def _choose_first_primary(self) -> Wait | None:
        """Choose the first primary site while there is no copy anywhere. Return a Wait if none is known."""
        view = self._view
        if self._copies or any(site.occupied for site in view.resource.status.sites):
            if self._primary:
                return None
            return Wait(Reason.PRIMARY_SITE_UNKNOWN, "Waiting to hear from the writable site.")
        named = view.resource.spec.primary_site
        self._primary = named or next((name for name in self._wanted if view.usable(name)), "")
        self._leadership = Leadership(requested=named)
        if self._primary in self._wanted:
            return None
        return Wait(
            Reason.PRIMARY_SITE_UNPLACED,
            f"The placement gives {named} no replicas."
            if named
            else "The placement gives no replicas to any usable site.",
        )

    def _follow_spec(self) -> Wait | None:
        """Begin a move if spec.primarySite has changed. Return a Wait if it cannot begin."""
        named = self._view.resource.spec.primary_site
        if named == self._leadership.requested or self._leadership.moving_to:
            return None
        if named not in ("", self._primary) and (cause := self._begin_move(named)):
            return Wait(Reason.MOVE_HELD, f"The writes stay on {self._primary}: {cause}")
        self._leadership = replace(self._leadership, requested=named)
        return None

    def _begin_move(self, target: str) -> str:
        """Begin to move the writes to `target`. Return why that cannot be done, or an empty string."""
        if target not in self._wanted:
            return f"the placement gives {target} no replicas."
        if cause := self._why_unhealthy(self._primary) or self._why_unhealthy(target):
            return cause
        if _replication_status(self._view, target).get(
            "epoch", 0
        ) != self._leadership.epoch or not self._order(target):
            return f"{target} does not follow it yet."
        self._leadership = replace(self._leadership, moving_to=target)
        return ""

    def _why_unhealthy(self, site: str) -> str:
        """Return why a site cannot be relied on now, or an empty string if it is healthy."""
        if not (copy := self._view.copy(site)):
            return f"{site} is unreachable, or has no copy."
        trouble = self._adapter.trouble(copy)
        return f"{site} is not healthy. {trouble.message}" if trouble else ""

    def _advance_move(self) -> tuple[Wait | None, tuple[str, Json] | None]:
        """Return what a move waits for and, once the old site is read-only, the promotion to request."""
        view = self._view
        old = self._primary
        new = self._leadership.moving_to
        if not new:
            return None, None
        if away := next((site for site in (old, new) if not view.copy(site)), ""):
            other = new if away == old else old
            message = (
                f"{away} became unreachable while the writes were being moved. "
                f"If it stays so, run `pilotage promote` on {other}."
            )
            return Wait(Reason.MOVE_STALLED, message), None
        if _replication_status(view, old).get("role") != "Following":
            return Wait(Reason.MOVING, f"Making {old} read-only, to move the writes to {new}."), None
        metadata = view.resource.metadata
        request = {
            "metadata": {
                "name": f"{view.name}-promote-{self._leadership.epoch + 1}-{metadata.uid[:8]}",
                "namespace": metadata.namespace,
            },
            "spec": {
                "cluster": {"kind": mysql.KIND.name, "name": view.name},
                "promote": {"lossless": True, "epoch": self._leadership.epoch},
            },
        }
        message = f"{old} is read-only. {new} takes writes once it holds every transaction. {view.sites[new].request}"
        return Wait(Reason.MOVING, message.strip()), (new, request)

    def _order(self, source: str) -> Json | None:
        """Return the `replicaOf` by which a site follows `source`, or None while its address is unknown."""
        if not (host := _replication_status(self._view, source).get("address")) or not (
            copy := self._view.copy(source)
        ):
            return None
        secret = f"{names.base(self._view.name)}-user-{USER}"
        return {
            "host": host,
            "port": copy["spec"]["port"],
            "credentialsSecret": secret,
            "caSecret": secret,
            "epoch": self._leadership.epoch,
            "clusterIDs": list(self._leadership.cluster_ids),
        }

    def _advance_operation(self, operation: DatabaseOperation) -> tuple[OperationStatus | None, str]:
        """Advance an operation. Return its new status, if any, and the site whose copy is to be erased."""
        spec = operation.spec
        status = operation.status
        if spec.switchover:
            return self._advance_switchover(spec.switchover.to, status), ""
        if not spec.replace:
            return _ended(status, False, "A FederatedResource has only switchover and replace."), ""
        site = spec.replace.member
        found = self._view.status(site).get("clusterID")
        if (
            site in (self._primary, self._leadership.moving_to)
            or _replication_status(self._view, site).get("role") == "Writable"
        ):
            return _ended(status, False, f"{site} takes writes, so it is not rebuilt."), ""
        if not status.intent:
            if cause := self._why_unhealthy(self._primary):
                return _ended(status, False, cause), ""
            if not found:
                return _ended(status, False, f"{site} is unreachable, or has no copy."), ""
            return OperationStatus(
                phase="Running", message=f"Rebuilding {site}.", intent={"cluster": str(found)}
            ), ""
        if found == status.intent["cluster"]:
            return None, site
        if self._why_unhealthy(site):
            return None, ""
        return _ended(status, True, f"{site} is a new copy of {self._primary}."), ""

    def _advance_switchover(self, target: str, status: OperationStatus) -> OperationStatus | None:
        if self._leadership.moving_to:
            return replace(
                status, phase="Running", message=f"Moving the writes to {self._leadership.moving_to}."
            )
        if target == self._primary:
            opened = (copy := self._view.copy(target)) and self._adapter.serves(copy)
            return _ended(status, True, f"{target} takes the writes.") if opened else None
        if status.phase == "Running" and status.intent:
            return _ended(status, False, f"A promotion made {self._primary} the writable site.")
        if cause := self._begin_move(target):
            return _ended(status, False, f"The writes stay on {self._primary}: {cause}")
        return OperationStatus(
            phase="Running", message=f"Moving the writes to {target}.", intent={"to": target}
        )


def _ended(status: OperationStatus, succeeded: bool, message: str) -> OperationStatus:
    return replace(status, phase="Succeeded" if succeeded else "Failed", message=message)
