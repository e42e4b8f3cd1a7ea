"""The hub's next step for one FederatedResource, as a pure function. Start reading here.

The template is rendered for each site, the replicas are divided, and the kind's adapter steers the copies.
From these follow the objects to apply, the copies to delete, and the status.

Invariants: a change of the template reaches one healthy site at a time, and stops at the first that it leaves
unhealthy. A copy is deleted only from a site that answers, and only because the user took that site out.

Example: sites a, b and c run version 1, a is the primary, and the template changes to version 2. b gets it
first, while c and a report AwaitingTurn. Once b is healthy on it, c follows, and the primary is last. If b
never becomes healthy, c and a stay on version 1, and a revert of the template goes to b first.
"""

from collections.abc import Collection, Iterator, Mapping

from msgspec.structs import replace

from pilotage.api.federation import FederatedStatus, SiteEntry
from pilotage.api.reasons import Reason
from pilotage.api.schema import Json
from pilotage.controller.applied_hash import hash_of, with_hash
from pilotage.controller.result import Wait
from pilotage.errors import Refusal
from pilotage.federation import conditions, shares, template_annotation, templates
from pilotage.federation.adapters import Adapter, condition
from pilotage.federation.view import Decision, FederationView, Steering


def decide(view: FederationView, adapter: Adapter, invalid: Wait | None = None) -> Decision:
    """Return the status and the writes of one reconciliation.

    Under an `invalid` spec the copies keep their templates but are still steered, because a site that is no
    longer the primary must stop taking writes.
    """
    return _Rollout(view, adapter, invalid).decide()


def stalled(view: FederationView, why: Wait) -> Decision:
    """Return a decision that writes to no site, and keeps the last status with `why` as its reason."""
    old = view.resource.status
    ready = next((condition for condition in old.conditions if condition.type == "Ready"), None)
    unready = None if ready and ready.status == "True" else why
    return Decision(status=conditions.with_conditions(view, old, unready, why))


def placement(view: FederationView) -> list[str]:
    """Return the names of the sites that the spec selects."""
    wanted = view.resource.spec.placement
    if selector := wanted.site_selector:
        return sorted(name for name, site in view.sites.items() if selector.selects(site.labels))
    return list(dict.fromkeys(wanted.sites or ()))


class _Rollout:
    """The working state of one call of `decide`."""

    def __init__(self, view: FederationView, adapter: Adapter, invalid: Wait | None) -> None:
        self._invalid = invalid
        self._view = view
        self._adapter = adapter
        self._deleted = bool(view.resource.metadata.deletion_timestamp)
        if invalid:
            self._placed = [row.name for row in view.resource.status.sites if row.occupied]
        elif self._deleted:
            self._placed = []
        else:
            self._placed = placement(view)
        # A site that has left the hub is given up, unless the placement still names it.
        others = (name for name, site in view.sites.items() if site.copy or view.row(name).occupied)
        self._rows = {
            name: shares.with_capacity(view, adapter, view.row(name))
            for name in dict.fromkeys([*self._placed, *sorted(others)])
        }
        # Why each site cannot have the current template now.
        self._waits = {name: why for name in self._rows if (why := self._obstacle(name))}
        self._copies: dict[str, Json] = {}

    def decide(self) -> Decision:
        view, adapter = self._view, self._adapter
        if unknown := [name for name in self._rows if name in view.sites and not view.sites[name].known]:
            message = f"Waiting to learn whether the site {unknown[0]} is reachable."
            return stalled(view, Wait(Reason.SITE_UNKNOWN, message))

        rendered = dict(self._render())
        plan = shares.divide(view, adapter, self._placed, self._rows, self._waits)
        counts = plan.replicas if plan else {name: adapter.replicas(body) for name, body in rendered.items()}
        self._update_rows(counts)
        # A database's count is part of its template, so it changes one site at a time, and with a count of 0
        # it has no copy. Any other kind is scaled on every site at once, below.
        wanted = {
            name: adapter.scaled(body, counts[name]) if plan and adapter.holds_data else body
            for name, body in rendered.items()
            if counts[name] or not adapter.holds_data
        }
        # A site that cannot be written to just now is still wanted.
        staying = {
            name: wanted.get(name, {}) for name in self._placed if name in wanted or name in self._waits
        }
        steering = adapter.steer(view, staying)
        # Without the trust Secret no copy is created, but those that exist are still changed and steered.
        untrusted = {name: view.trust for name in wanted if view.trust and not view.copy(name)}
        self._waits = dict(steering.holds) | untrusted | self._waits

        writable = (name for name in wanted if name not in self._waits)
        order = sorted(writable, key=lambda name: name == steering.primary)  # The primary is last.
        for name, body in self._roll_out(order, wanted):
            fields = dict(steering.fields.get(name, {}))
            if name == steering.erase:
                fields["deletionPolicy"] = "Delete"
            if plan and not adapter.holds_data:
                body = adapter.scaled(body, counts[name])
            self._copies[name] = self._with_fields(body, fields)
        for name in self._placed:
            if name not in rendered:  # A site whose override is refused may still have to stop taking writes.
                self._steer_only(name, steering.fields.get(name, {}))

        removals = self._removals(staying, steering)
        return Decision(
            status=self._status(steering, plan.shortfall if plan else 0),
            copies={name: body for name, body in self._copies.items() if name not in removals},
            fallbacks={
                name: last
                for name in order
                if (last := self._last_template_steered(name, steering.fields.get(name, {})))
            },
            removals=tuple(removals),
            request=steering.request,
            operation=steering.operation,
        )

    def _update_rows(self, counts: Mapping[str, int]) -> None:
        """Note each site's planned replicas, and whether it has a copy. An unusable site keeps its last answer.

        A deleted resource gives up its copy on a site that no longer lists the namespace, or it could never go.
        """
        view = self._view
        for name, row in self._rows.items():
            unlisted = (
                name in view.sites and view.resource.metadata.namespace not in view.sites[name].namespaces
            )
            remembered = row.occupied and not (self._deleted and unlisted)
            occupied = view.copy(name) is not None if view.usable(name) else remembered
            count = counts.get(name, row.replicas if name in self._placed else 0)
            self._rows[name] = replace(row, replicas=count, occupied=occupied)

    def _removals(self, staying: Collection[str], steering: Steering) -> list[str]:
        """Drain the copies that are no longer wanted, and return the sites whose copy can be deleted now."""
        removals = []
        for name in self._rows:
            leaving = name not in staying and self._view.usable(name) and self._view.copy(name)
            if leaving and not self._invalid and self._drain(name, steering.fields.get(name, {})):
                removals.append(name)
        if _ready_to_erase(self._view.copy(steering.erase)):
            removals.append(steering.erase)
        return removals

    def _status(self, steering: Steering, shortfall: int) -> FederatedStatus:
        view, adapter = self._view, self._adapter
        rows = [self._row(name) for name in self._rows if name in self._placed or self._rows[name].occupied]
        new = FederatedStatus(
            kind=adapter.kind.name if any(row.occupied for row in rows) else "",
            replicas=sum(row.replicas for row in rows),
            ready_replicas=sum(row.ready_replicas for row in rows),
            shortfall=shortfall,
            primary_site=steering.primary,
            leadership=steering.leadership,
            sites=tuple(rows),
        )
        why = self._invalid or steering.wait or view.trust or conditions.cause(new)
        candidates = [steering.primary] if adapter.has_primary else self._rows
        serving = any((copy := view.copy(name)) and adapter.serves(copy) for name in candidates)
        unready = None
        if not serving or new.leadership.moving_to:
            unready = why if isinstance(why, Wait) else _NO_SITE_SERVES
        return conditions.with_conditions(view, new, unready, why)

    def _obstacle(self, name: str) -> Wait | None:
        """Return why the hub cannot write to a site, or None if it can."""
        site = self._view.sites.get(name)
        namespace = self._view.resource.metadata.namespace
        if not site:
            return Wait(
                Reason.UNKNOWN_SITE, f"There is no Site {name}: join it, or take it out of the placement."
            )
        if namespace not in site.namespaces:
            return Wait(
                Reason.NAMESPACE_NOT_ALLOWED, f"The Site {name} does not list the namespace {namespace}."
            )
        if why := template_annotation.too_new(self._view.copy(name)):
            return Wait(Reason.NEWER_FORMAT, why)
        if site.away and name not in self._placed:
            way_out = f"Its copy goes when it returns; or see `pilotage site leave {name} --abandon`."
            if self._deleted and site.away.reason == Reason.NAMESPACE_NOT_GRANTED:
                way_out = f"If the namespace is gone there, take {namespace} out of the Site's namespaces."
            return Wait(site.away.reason, f"{site.away.message} {way_out}")
        if site.away:
            return site.away
        return site.refusal if site.refusal and site.refusal.reason == Reason.NAME_CLASH else None

    def _render(self) -> Iterator[tuple[str, Json]]:
        """Yield each placed site with its template.

        A site whose template cannot be rendered gets a wait instead.
        """
        for name in self._placed:
            if self._invalid:
                self._waits[name] = self._invalid
                continue
            try:
                yield name, templates.render(self._view.resource, self._adapter, name)
            except Refusal as refusal:
                self._waits[name] = Wait(Reason.OVERRIDE_REFUSED, str(refusal))

    def _roll_out(self, order: list[str], wanted: dict[str, Json]) -> Iterator[tuple[str, Json]]:
        """Yield each site with the template that it is to be on now.

        A new copy starts on the wanted template. Of those that exist, at most one moves to it.
        """
        if not self._adapter.counted:
            yield from ((name, wanted[name]) for name in order)
            return
        reached = {
            name: found for name in order if (found := template_annotation.reached(self._view.copy(name)))
        }
        behind = [name for name in reached if reached[name].body != wanted[name]]
        unhealthy = [name for name in reached if self._trouble(name)]
        # The site that a bad change has reached goes first, so that a revert heals it whatever the others do.
        turn = max(behind, key=lambda name: reached[name].generation if name in unhealthy else 0, default="")
        # But a site that has taken this change, and is not healthy on it yet, keeps the turn.
        # So does one that waits for its maintenance window, unless the next site needs the change to heal.
        awaiting = [name for name in reached if turn not in unhealthy and self._awaited_window(name)]
        changed = (
            name
            for name in (*unhealthy, *awaiting)
            if turn and reached[name].generation > reached[turn].generation
        )
        active = next((name for name in changed if name not in behind), turn)
        for name in order:
            if name in behind and name != active:
                self._waits[name] = Wait(Reason.AWAITING_TURN, f"The change waits until {active} is healthy.")
                if active in awaiting and name not in unhealthy:
                    message = f"The change waits until {active} has taken it in its maintenance window."
                    self._waits[name] = Wait(Reason.AWAITING_WINDOW, message)
            if name not in reached or (name == active and name in behind):
                template = template_annotation.Reached(wanted[name], self._view.resource.metadata.generation)
            else:
                template = reached[name]
            yield name, template_annotation.annotated(template)

    def _drain(self, name: str, fields: Json) -> bool:
        """Take the next step in emptying a site that is no longer wanted. Returns whether its copy may go now."""
        copy = self._view.copy(name)
        assert copy
        self._waits[name] = Wait(Reason.REMOVING, "Its copy is being deleted.")
        if self._deleted:
            return True
        # Data must not go while the sites that are to stay are unreachable, so those count too.
        others = [
            site
            for site in self._placed
            if site != name and (site in self._copies or (self._adapter.holds_data and site in self._waits))
        ]
        unhealthy = [site for site in others if not self._row(site).healthy]
        if unhealthy or (self._adapter.holds_data and not others):
            awaited = unhealthy[0] if unhealthy else "another site"
            self._waits[name] = Wait(Reason.DRAINING, f"Its copy stays until {awaited} is healthy.")
        else:
            drain = self._adapter.drained(self._view, name, copy)
            if drain is None:
                return True
            if isinstance(drain, Wait):
                self._waits[name] = drain
            else:
                self._waits[name] = self._trouble(name) or _DRAINING
                fields = fields | drain
        self._steer_only(name, fields)
        return False

    def _steer_only(self, name: str, fields: Json) -> None:
        """Set these spec fields on a site's copy, and leave it on the template that it has."""
        if body := self._last_template_steered(name, fields):
            self._copies[name] = body

    def _last_template_steered(self, name: str, fields: Json) -> Json | None:
        """Return the template that a copy is on, with these spec fields.

        None if there are no fields, or no template.
        """
        reached = template_annotation.reached(self._view.copy(name))
        return (
            self._with_fields(template_annotation.annotated(reached), fields) if fields and reached else None
        )

    def _with_fields(self, body: Json, fields: Json) -> Json:
        """Return the object to apply: `body` with these spec fields, where None removes one, and its applied hash."""
        if fields:
            body = body | {
                "spec": {key: value for key, value in (body["spec"] | fields).items() if value is not None}
            }
        return with_hash(self._adapter.kind, body)

    def _trouble(self, name: str) -> Wait | None:
        """Return why a site's copy is not healthy, or None if it is."""
        site = self._view.sites[name]
        if site.refusal or not site.copy:
            return site.refusal or Wait(Reason.CREATING, "Its copy is being created.")
        return self._adapter.trouble(site.copy)

    def _awaited_window(self, name: str) -> Wait | None:
        """Return what a healthy copy says of the changes that wait for its maintenance window, if any do."""
        copy = self._view.copy(name)
        found = condition(copy, "Healthy") if copy and not self._trouble(name) else {}
        if found.get("reason") != Reason.AWAITING_WINDOW:
            return None
        return Wait(Reason.AWAITING_WINDOW, found.get("message", ""))

    def _row(self, name: str) -> SiteEntry:
        """Return a site's entry for the new status."""
        row = self._rows[name]
        copy = self._view.copy(name)
        body = self._copies.get(name)
        why = self._waits.get(name) or (self._trouble(name) if body else None)
        if not why and body and not _is_applied(copy, body):
            why = Wait(Reason.UPDATING, "Its copy is being changed.")
        if not why and body:
            why = self._awaited_window(name)
        return replace(
            row,
            ready_replicas=self._adapter.ready(copy) if copy else 0,
            healthy=not why or why.reason == Reason.AWAITING_WINDOW,
            reason=why.reason if why else "",
            message=why.message if why else "",
            occupied=row.occupied or body is not None,
        )


_DRAINING = Wait(Reason.DRAINING, "It is handing over its data.")
_NO_SITE_SERVES = Wait(Reason.NO_REPLICAS, "No site serves it.")


def _is_applied(copy: Json | None, body: Json) -> bool:
    return copy is not None and hash_of(copy) == hash_of(body)


def _ready_to_erase(copy: Json | None) -> bool:
    """Return whether deleting the copy deletes its volumes too: its site's operator has added the finalizer."""
    return (
        copy is not None
        and bool(copy["metadata"].get("finalizers"))
        and copy["spec"]["deletionPolicy"] == "Delete"
    )
