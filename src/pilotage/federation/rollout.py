"""The hub's next step for one FederatedResource, as a pure function. Start reading here.

Invariants: a change of the template reaches one healthy site at a time, and stops at the first that it leaves
unhealthy. A copy is deleted only from a site that answers, and only because the user took that site out.
"""

from collections.abc import Iterator

from msgspec.structs import replace

from pilotage.api.federation import FederatedStatus, Row
from pilotage.api.schema import Json
from pilotage.controller.applied_hash import stamp_of, stamped
from pilotage.controller.result import Wait
from pilotage.errors import Refusal
from pilotage.federation import conditions, shares, template_annotation, templates
from pilotage.federation.adapters import Adapter
from pilotage.federation.view import Decision, Fleet


def decide(fleet: Fleet, adapter: Adapter, invalid: Wait | None = None) -> Decision:
    """Under an `invalid` spec the copies stay as they are, and are only steered: a deposed site must be closed."""
    return _Rollout(fleet, adapter, invalid).decide()


def stalled(fleet: Fleet, why: Wait) -> Decision:
    """The last status, with this reason."""
    old = fleet.resource.status
    ready = next((each for each in old.conditions if each.type == "Ready"), None)
    unready = None if ready and ready.status == "True" else why
    return Decision(status=conditions.judged(fleet, old, unready, why))


def placement(fleet: Fleet) -> list[str]:
    wanted = fleet.resource.spec.placement
    if selector := wanted.site_selector:
        return sorted(name for name, site in fleet.sites.items() if selector.selects(site.labels))
    return list(dict.fromkeys(wanted.sites or ()))


class _Rollout:
    def __init__(self, fleet: Fleet, adapter: Adapter, invalid: Wait | None) -> None:
        self._invalid = invalid
        self._fleet, self._adapter, self._placed = fleet, adapter, placement(fleet)
        self._deleted = bool(fleet.resource.metadata.deletion_timestamp)
        if self._deleted or invalid:
            self._placed = [each.name for each in fleet.resource.status.sites if each.occupied and invalid]
        # A site that has left the hub is given up, unless the placement still names it.
        others = (name for name, site in fleet.sites.items() if site.copy or fleet.row(name).occupied)
        self._rows = {
            name: shares.with_capacity(fleet, adapter, fleet.row(name))
            for name in dict.fromkeys([*self._placed, *sorted(others)])
        }
        self._waits = {name: why for name in self._rows if (why := self._obstacle(name))}
        self._copies: dict[str, Json] = {}

    def decide(self) -> Decision:
        fleet, adapter = self._fleet, self._adapter
        if unknown := [name for name in self._rows if name in fleet.sites and not fleet.sites[name].known]:
            return stalled(fleet, Wait("SiteUnknown", f"Waiting to learn how the site {unknown[0]} is."))
        rendered = dict(self._rendered())
        plan = shares.divide(fleet, adapter, self._placed, self._rows, self._waits)
        counts = plan.replicas if plan else {name: adapter.replicas(body) for name, body in rendered.items()}
        for name, row in self._rows.items():
            found = fleet.copy(name) is not None if fleet.usable(name) else row.occupied
            count = counts.get(name, row.replicas if name in self._placed else 0)
            self._rows[name] = replace(row, replicas=count, occupied=found)
        wanted = {
            name: adapter.scaled(body, counts[name]) if plan and adapter.holds_data else body
            for name, body in rendered.items()
            if counts[name] or not adapter.holds_data
        }
        # One that cannot be written to just now is still wanted.
        staying = {
            name: wanted.get(name, {}) for name in self._placed if name in wanted or name in self._waits
        }
        steering = adapter.steer(fleet, staying)
        self._waits = dict(steering.holds) | self._waits
        order = sorted(
            (name for name in wanted if name not in self._waits), key=lambda name: name == steering.primary
        )
        for name, body in self._advanced(order, wanted):
            fields = dict(steering.fields.get(name, {}))
            fields |= {"deletionPolicy": "Delete"} if name == steering.erase else {}
            self._copies[name] = self._steered(
                adapter.scaled(body, counts[name]) if plan and not adapter.holds_data else body, fields
            )
        for name in self._placed:
            if name not in rendered:  # A site whose override is refused may still have to be closed.
                self._keep(name, steering.fields.get(name, {}))
        leaving = [
            name for name in self._rows if name not in staying and fleet.usable(name) and fleet.copy(name)
        ]
        removals = [
            name
            for name in leaving
            if not self._invalid and self._may_go(name, steering.fields.get(name, {}))
        ]
        if _erasable(fleet.copy(steering.erase)):
            removals.append(steering.erase)
        rows = [self._row(name) for name in self._rows if name in self._placed or self._rows[name].occupied]
        new = FederatedStatus(
            kind=adapter.kind.name if any(each.occupied for each in rows) else "",
            replicas=sum(each.replicas for each in rows),
            ready_replicas=sum(each.ready_replicas for each in rows),
            shortfall=plan.shortfall if plan else 0,
            primary_site=steering.primary,
            leadership=steering.leadership,
            sites=tuple(rows),
        )
        why = self._invalid or steering.wait or conditions.cause(new)
        front = [steering.primary] if adapter.has_primary else self._rows
        serving = any((copy := fleet.copy(name)) and adapter.serves(copy) for name in front)
        unready = (
            None if serving and not new.leadership.moving_to else why if isinstance(why, Wait) else _NOWHERE
        )
        return Decision(
            status=conditions.judged(fleet, new, unready, why),
            copies={name: body for name, body in self._copies.items() if name not in removals},
            fallbacks={
                name: last for name in order if (last := self._as_it_is(name, steering.fields.get(name, {})))
            },
            removals=tuple(removals),
            request=steering.request,
            operation=steering.operation,
        )

    def _obstacle(self, name: str) -> Wait | None:
        site, namespace = self._fleet.sites.get(name), self._fleet.resource.metadata.namespace
        if not site:
            return Wait("UnknownSite", f"There is no Site {name}: join it, or take it out of the placement.")
        if namespace not in site.namespaces:
            return Wait("NamespaceNotAllowed", f"The Site {name} does not list the namespace {namespace}.")
        if why := template_annotation.too_new(self._fleet.copy(name)):
            return Wait("NewerFormat", why)
        if site.away and name not in self._placed:
            way_out = f"Its copy goes when it returns; or see `pilotage site leave {name} --abandon`."
            return Wait(site.away.reason, f"{site.away.message} {way_out}")
        return site.away or (site.refusal if site.refusal and site.refusal.reason == "NameClash" else None)

    def _rendered(self) -> Iterator[tuple[str, Json]]:
        for name in self._placed:
            if self._invalid:
                self._waits[name] = self._invalid
                continue
            try:
                yield name, templates.render(self._fleet.resource, self._adapter, name)
            except Refusal as refusal:
                self._waits[name] = Wait("OverrideRefused", str(refusal))

    def _advanced(self, order: list[str], wanted: dict[str, Json]) -> Iterator[tuple[str, Json]]:
        """Each site with the template that it is to be on now."""
        if not self._adapter.counted:
            yield from ((name, wanted[name]) for name in order)
            return
        reached = {
            name: found for name in order if (found := template_annotation.reached(self._fleet.copy(name)))
        }
        behind = [name for name in reached if reached[name].body != wanted[name]]
        unwell = [name for name in reached if self._trouble(name)]
        # First the site that a bad change has reached, so that a revert heals whatever ails the others.
        turn = max(behind, key=lambda name: (name in unwell) * reached[name].generation, default="")
        changed = (name for name in unwell if turn and reached[name].generation > reached[turn].generation)
        ahead = next((name for name in changed if name not in behind), turn)
        for name in order:
            if name in behind and name != ahead:
                self._waits[name] = Wait("AwaitingTurn", f"The change waits until {ahead} is healthy.")
            stays = name in reached and (name != ahead or name not in behind)
            yield (
                name,
                template_annotation.remembered(
                    reached[name]
                    if stays
                    else template_annotation.Reached(wanted[name], self._fleet.resource.metadata.generation)
                ),
            )

    def _may_go(self, name: str, fields: Json) -> bool:
        copy = self._fleet.copy(name)
        assert copy
        self._waits[name] = Wait("Removing", "Its copy is being deleted.")
        if self._deleted:
            return True
        # Data must not go while the sites that are to stay are out of sight.
        others = [
            each
            for each in self._placed
            if each in self._copies or (self._adapter.holds_data and each in self._waits)
        ]
        unwell = [each for each in others if each != name and not self._row(each).healthy]
        if unwell or (self._adapter.holds_data and not {*others} - {name}):
            self._waits[name] = Wait(
                "Draining", f"Its copy stays until {next(iter(unwell), 'another site')} is healthy."
            )
            drain: Wait | Json | None = {}
        elif (drain := self._adapter.drained(self._fleet, name, copy)) is None:
            return True
        else:
            self._waits[name] = drain if isinstance(drain, Wait) else self._trouble(name) or _DRAINING
        self._keep(name, fields | (drain if isinstance(drain, dict) else {}))
        return False

    def _keep(self, name: str, fields: Json) -> None:
        if body := self._as_it_is(name, fields):
            self._copies[name] = body

    def _as_it_is(self, name: str, fields: Json) -> Json | None:
        reached = template_annotation.reached(self._fleet.copy(name))
        return self._steered(template_annotation.remembered(reached), fields) if fields and reached else None

    def _steered(self, body: Json, fields: Json) -> Json:
        if fields:
            body = body | {
                "spec": {key: value for key, value in (body["spec"] | fields).items() if value is not None}
            }
        return stamped(self._adapter.kind, body)

    def _trouble(self, name: str) -> Wait | None:
        site = self._fleet.sites[name]
        if site.refusal or not site.copy:
            return site.refusal or Wait("Creating", "Its copy is being created.")
        return self._adapter.trouble(site.copy)

    def _row(self, name: str) -> Row:
        row, copy, body = self._rows[name], self._fleet.copy(name), self._copies.get(name)
        why = self._waits.get(name) or (self._trouble(name) if body else None)
        if not why and body and not _has(copy, body):
            why = Wait("Updating", "Its copy is being changed.")
        return replace(
            row,
            ready_replicas=self._adapter.ready(copy) if copy else 0,
            healthy=not why,
            reason=why.reason if why else "",
            message=why.message if why else "",
            occupied=row.occupied or body is not None,
        )


_DRAINING = Wait("Draining", "It is handing over its data.")
_NOWHERE = Wait("NoReplicas", "No site serves it.")


def _has(copy: Json | None, body: Json) -> bool:
    return copy is not None and stamp_of(copy) == stamp_of(body)


def _erasable(copy: Json | None) -> bool:
    """The site's operator has taken note that the volumes are to go too."""
    return (
        copy is not None
        and bool(copy["metadata"].get("finalizers"))
        and copy["spec"]["deletionPolicy"] == "Delete"
    )
