"""MySQL across sites: one takes writes, and the others are whole clusters that follow it.

Invariants: the hub never opens a site. It closes one, and then asks another's own operator for a promotion that
waits for every transaction. It yields to any site that is writable in a later epoch.
"""

from collections.abc import Iterator, Mapping

from msgspec.structs import replace

from pilotage.api import mysql
from pilotage.api.federation import Leadership
from pilotage.api.operation import DatabaseOperation, OperationStatus
from pilotage.api.schema import Json, Problem
from pilotage.controller.result import Wait
from pilotage.engines.mysql import names
from pilotage.federation.adapters import Database, first_only
from pilotage.federation.view import Fleet, Steering

USER = "federation"
_GRANT = {"database": "*", "privileges": ["REPLICATION SLAVE", "REPLICATION CLIENT", "BACKUP_ADMIN"]}


class MySQL(Database):
    most, has_primary = mysql.MAX_REPLICAS, True

    def __init__(self) -> None:
        super().__init__(mysql.KIND)

    def problems(self, name: str, template: Json, scheduled: bool) -> Iterator[Problem]:
        if "replicaOf" in template.get("spec", {}):
            yield Problem(("spec", "template", "spec", "replicaOf"), "the hub says which site follows which")

    def prepared(self, name: str, site: str, body: Json) -> Json:
        body = super().prepared(name, site, body)
        users = [*body["spec"].get("users", ()), {"name": USER, "grants": [_GRANT]}]
        return body | {"spec": {"replicas": 3} | body["spec"] | {"users": users}}

    def steer(self, fleet: Fleet, wanted: Mapping[str, Json]) -> Steering:
        return _Helm(self, fleet, wanted).steer()

    def drained(self, fleet: Fleet, site: str, copy: Json) -> Wait | None:
        status = fleet.resource.status
        if (
            site in (status.primary_site, status.leadership.moving_to)
            or _role(fleet, site).get("role") == "Writable"
        ):
            return Wait(
                "PrimarySiteLeaving", "It takes the writes, so its copy stays: set primarySite to another."
            )
        return None


def _role(fleet: Fleet, site: str) -> Json:
    return dict(fleet.status(site).get("replication", {}))


def _predates_required_tls(copy: Json) -> bool:
    status = copy.get("status", {})
    return bool(status.get("clusterID")) and not status.get("tlsByDefault")


def _admits_plain_clients(copy: Json) -> bool:
    return not copy["spec"].get("tls", {}).get("required", not _predates_required_tls(copy))


class _Helm:
    def __init__(self, adapter: MySQL, fleet: Fleet, wanted: Mapping[str, Json]) -> None:
        self._adapter, self._fleet, self._wanted = adapter, fleet, wanted
        self._copies = [name for name in fleet.sites if fleet.copy(name)]
        status = fleet.resource.status
        ids = {
            *status.leadership.cluster_ids,
            *(fleet.status(name).get("clusterID", "") for name in self._copies),
        }
        self._primary, self._lead = (
            status.primary_site,
            replace(status.leadership, cluster_ids=tuple(sorted(ids - {""}))),
        )

    def steer(self) -> Steering:
        fleet = self._fleet
        self._yield()
        if wait := self._first():
            return Steering(
                holds=dict.fromkeys([*self._wanted, *self._copies], wait), leadership=self._lead, wait=wait
            )
        wait = self._follow_spec()
        progress, erase = self._operate(fleet.operation) if fleet.operation else (None, "")
        fields, holds = {}, {}
        for site in dict.fromkeys([*self._wanted, *self._copies]):
            source = self._lead.moving_to if site == self._primary else self._primary
            order = self._order(source) if source else None
            if (
                not (copy := fleet.copy(site))
                and source
                and (not order or self._unfit(source) or self._lead.moving_to)
            ):
                holds[site] = Wait(
                    "AwaitingSource", f"It is created once {source} is healthy, and takes writes."
                )
            # While its source is away, a site keeps the order that it has.
            kept = copy["spec"].get("replicaOf") if copy and source else None
            fields[site] = (
                {"replicaOf": order or kept} | first_only(copy, site == self._primary) | self._tls(site)
            )
        if fleet.orphaned(self._primary):
            advice = (
                "Apply it there again to take back its volumes, or run `pilotage promote` on another site."
            )
            holds[self._primary] = wait = Wait(
                "PrimaryCopyLost", f"The copy on {self._primary} is gone. {advice}"
            )
        moving, request = self._move()
        return Steering(
            fields=fields,
            holds=holds,
            primary=self._primary,
            leadership=self._lead,
            wait=moving or wait,
            request=request,
            erase=erase,
            operation=progress,
        )

    def _tls(self, site: str) -> Json:
        """Have a new site admit clients without TLS where the others do, and the template does not say."""
        copy = self._fleet.copy(site)
        if (copy and _predates_required_tls(copy)) or not (body := self._wanted.get(site, copy)):
            return {}
        tls = body["spec"].get("tls", {})
        if "required" in tls and site in self._wanted:
            return {}
        copies = (self._fleet.copy(name) for name in self._copies)
        admitted = any(_admits_plain_clients(other) for other in copies if other)
        return {"tls": {"required": False} | tls} if admitted else {}

    def _yield(self) -> None:
        roles = {name: _role(self._fleet, name) for name in self._copies}
        writable = {
            name: each.get("epoch", 0) for name, each in roles.items() if each.get("role") == "Writable"
        }
        best = max(
            writable, key=lambda name: (writable[name], name == self._lead.moving_to, name), default=""
        )
        # A site that missed a move is promoted into the same epoch as the one that has since been lost.
        lost = self._lead.epoch > 0 and not self._fleet.copy(self._primary)
        if best and (writable[best] + lost > self._lead.epoch or not self._primary):
            requested = self._lead.requested if self._primary else self._fleet.resource.spec.primary_site
            self._primary, self._lead = (
                best,
                replace(self._lead, epoch=writable[best], moving_to="", requested=requested),
            )

    def _first(self) -> Wait | None:
        """Until there is a copy anywhere, the spec says which site is to make the first."""
        fleet = self._fleet
        if self._copies or any(each.occupied for each in fleet.resource.status.sites):
            return (
                None
                if self._primary
                else Wait("PrimarySiteUnknown", "Waiting to hear from the writable site.")
            )
        named = fleet.resource.spec.primary_site
        self._primary = named or next((name for name in self._wanted if fleet.usable(name)), "")
        self._lead = Leadership(requested=named)
        if self._primary in self._wanted:
            return None
        return Wait(
            "PrimarySiteUnplaced",
            f"The placement gives {named or 'no usable site'} {'no ' * bool(named)}replicas.",
        )

    def _follow_spec(self) -> Wait | None:
        named = self._fleet.resource.spec.primary_site
        if named == self._lead.requested or self._lead.moving_to:
            return None
        if named not in ("", self._primary) and (cause := self._begin(named)):
            return Wait("MoveHeld", f"The writes stay on {self._primary}: {cause}")
        self._lead = replace(self._lead, requested=named)
        return None

    def _begin(self, target: str) -> str:
        """Why a move cannot begin, if it cannot."""
        if target not in self._wanted:
            return f"the placement gives {target} no replicas."
        if cause := self._unfit(self._primary) or self._unfit(target):
            return cause
        if _role(self._fleet, target).get("epoch", 0) != self._lead.epoch or not self._order(target):
            return f"{target} does not follow it yet."
        self._lead = replace(self._lead, moving_to=target)
        return ""

    def _unfit(self, site: str) -> str:
        if not (copy := self._fleet.copy(site)):
            return f"{site} is away, or has no copy."
        trouble = self._adapter.trouble(copy)
        return f"{site} is not healthy. {trouble.message}" if trouble else ""

    def _move(self) -> tuple[Wait | None, tuple[str, Json] | None]:
        fleet, old, new = self._fleet, self._primary, self._lead.moving_to
        if not new:
            return None, None
        if away := next((each for each in (old, new) if not fleet.copy(each)), ""):
            other = new if away == old else old
            message = f"{away} went away in the middle of the move. If it stays so, run `pilotage promote` on {other}."
            return Wait("MoveStalled", message), None
        if _role(fleet, old).get("role") != "Following":
            return Wait("Moving", f"Closing {old}, to move the writes to {new}."), None
        metadata = fleet.resource.metadata
        request = {
            "metadata": {
                "name": f"{fleet.name}-promote-{self._lead.epoch + 1}-{metadata.uid[:8]}",
                "namespace": metadata.namespace,
            },
            "spec": {
                "cluster": {"kind": mysql.KIND.name, "name": fleet.name},
                "promote": {"lossless": True, "epoch": self._lead.epoch},
            },
        }
        message = f"{old} is closed. {new} opens once it holds every transaction. {fleet.sites[new].request}"
        return Wait("Moving", message.strip()), (new, request)

    def _order(self, source: str) -> Json | None:
        if not (host := _role(self._fleet, source).get("address")) or not (copy := self._fleet.copy(source)):
            return None
        secret = f"{names.base(self._fleet.name)}-user-{USER}"
        return {
            "host": host,
            "port": copy["spec"]["port"],
            "credentialsSecret": secret,
            "caSecret": secret,
            "epoch": self._lead.epoch,
            "clusterIDs": list(self._lead.cluster_ids),
        }

    def _operate(self, operation: DatabaseOperation) -> tuple[OperationStatus | None, str]:
        spec, status = operation.spec, operation.status
        if spec.switchover:
            return self._switch(spec.switchover.to, status), ""
        if not spec.replace:
            return _ended(status, False, "A FederatedResource has only switchover and replace."), ""
        site = spec.replace.member
        found = self._fleet.status(site).get("clusterID")
        if (
            site in (self._primary, self._lead.moving_to)
            or _role(self._fleet, site).get("role") == "Writable"
        ):
            return _ended(status, False, f"{site} takes writes, so it is not rebuilt."), ""
        if not status.intent:
            if cause := self._unfit(self._primary) or (f"{site} is away, or has no copy." * (not found)):
                return _ended(status, False, cause), ""
            return OperationStatus(
                phase="Running", message=f"Rebuilding {site}.", intent={"cluster": str(found)}
            ), ""
        if found == status.intent["cluster"]:
            return None, site
        return None if self._unfit(site) else _ended(
            status, True, f"{site} is a new copy of {self._primary}."
        ), ""

    def _switch(self, target: str, status: OperationStatus) -> OperationStatus | None:
        if self._lead.moving_to:
            return replace(status, phase="Running", message=f"Moving the writes to {self._lead.moving_to}.")
        if target == self._primary:
            opened = (copy := self._fleet.copy(target)) and self._adapter.serves(copy)
            return _ended(status, True, f"{target} takes the writes.") if opened else None
        if status.phase == "Running" and status.intent:
            return _ended(status, False, f"A promotion made {self._primary} the writable site.")
        if cause := self._begin(target):
            return _ended(status, False, f"The writes stay on {self._primary}: {cause}")
        return OperationStatus(
            phase="Running", message=f"Moving the writes to {target}.", intent={"to": target}
        )


def _ended(status: OperationStatus, well: bool, message: str) -> OperationStatus:
    return replace(status, phase="Succeeded" if well else "Failed", message=message)
