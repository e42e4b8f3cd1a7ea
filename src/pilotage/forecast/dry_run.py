"""Runs the operator's own reconciler on a copy of a cluster until it has nothing left to do.

Nothing here plans. The reconciler writes to an API in memory, and between two reconciliations `workloads` and
`members` do what Kubernetes and the pilots would. Its actions, and the condition that it ends on, are the result.
"""

import asyncio
import contextlib
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

import msgspec

from pilotage.api import meta, units
from pilotage.api.cluster import Cluster
from pilotage.api.reasons import Reason
from pilotage.api.schema import Json, Kind
from pilotage.backup.controller.policy import BackupEngine
from pilotage.backup.controller.reconciler import BackupReconciler
from pilotage.cluster import actions
from pilotage.cluster.actions import Action
from pilotage.cluster.backup_plan import BackupPlan, Write
from pilotage.cluster.controller import ClusterReconciler
from pilotage.cluster.engine import Credential
from pilotage.cluster.naming import CLAIM_PREFIX, Naming
from pilotage.cluster.observe.caches import Caches
from pilotage.cluster.resources.workload import Platform
from pilotage.cluster.security import identity
from pilotage.cluster.status import maintenance_status
from pilotage.cluster.view import Key, View
from pilotage.cluster.writer import Writer
from pilotage.errors import Refusal
from pilotage.forecast import workloads
from pilotage.forecast.effects import Effect, Hold, Type
from pilotage.forecast.members import Members
from pilotage.forecast.memory_api import MemoryApi
from pilotage.forecast.servers import Servers
from pilotage.forecast.snapshot import Snapshot
from pilotage.kube import kinds
from pilotage.kube.client import ApiError
from pilotage.kube.views import Claim

# Waits that only put work off, each with the change of the spec that shows what follows it.
_POSTPONING: dict[str, Json] = {
    Reason.PAUSED: {"paused": False},
    Reason.AWAITING_WINDOW: {"maintenance": None},
}
NOTHING_APPLIES = (Reason.INVALID_SPEC, Reason.REFUSED)
_AT_REST = (Reason.CONVERGED, Reason.STOPPED, Reason.RESTORING)
_ROUNDS_FOR_EACH_MEMBER = 200  # Far more than any change takes. It only ends a run that goes in circles.


@dataclass
class Course:
    """What the operator does with one spec."""

    effects: list[Effect] = field(default_factory=list)
    waits: list[Hold] = field(default_factory=list)  # Those that only put work off.
    held: Hold | None = None  # Why it ends short of the spec.
    remark: str = ""  # What its Healthy condition would add.
    notes: list[str] = field(default_factory=list)
    users: tuple[Credential, ...] = ()  # Those whose accounts the cluster manages.
    secrets: set[str] = field(default_factory=set)  # Those that it could write.


class _Backups(BackupReconciler):
    """Plans backups as the operator does, and starts none: it applies only a restore's progress."""

    async def apply(self, plan: BackupPlan, writer: Writer, body: Json) -> None:
        steps = tuple(step for step in plan.steps if isinstance(step, Write) and step.kind == kinds.SECRET)
        await super().apply(BackupPlan(steps=steps), writer, body)


class _Reconciler(ClusterReconciler):
    """The operator's reconciler, which also tells `taken` of each action."""

    taken: Callable[[View[Any], Action], None]

    async def _apply(self, body: Json, writer: Writer, view: View[Any], action: Action) -> None:
        await super()._apply(body, writer, view, action)
        self.taken(view, action)


class DryRun:
    """One run, from a snapshot and a resource. `more` are objects that are applied together with the resource."""

    def __init__(
        self,
        engine: BackupEngine[Any],
        servers: Servers,
        platform: Platform,
        snapshot: Snapshot,
        body: Json,
        more: Sequence[tuple[Kind, Json]] = (),
    ) -> None:
        self._engine, self._servers, self._kind = engine, servers, engine.definition.kind
        self._key = key = Key(engine.name, body["metadata"]["namespace"], body["metadata"]["name"])
        self._api = api = MemoryApi(key.namespace, snapshot.look_up)
        for kind, found in (*snapshot.objects, *more, (self._kind, body)):
            api.put(kind, found)
        self._caches = Caches(
            api, {engine.name: self._kind}, [key.namespace], lambda _: None, platform.pinned
        )
        backups = _Backups(api, self._caches, engine, key)
        self._reconciler = _Reconciler(api, self._caches, platform, engine, key, backups)
        self._reconciler.taken = self._note_action
        self._members: Members | None = None
        self._version = ""  # The highest that has run.
        self._course = Course()

    async def run(self) -> Course:
        watches = [asyncio.create_task(watch) for watch in self._caches.watches()]
        try:
            await self._caches.synced()
            await self._converge()
            while wait := await self._postponement():
                self._course.waits.append(wait)
                self._api.merge(self._kind, self._key.name, {"spec": _POSTPONING[wait.reason]})
                await self._converge()
            await self._conclude(self._healthy_condition())
        finally:
            for watch in watches:
                watch.cancel()
            await asyncio.gather(*watches, return_exceptions=True)
        return self._course

    async def _converge(self) -> None:
        """Take turns with the members until neither changes anything."""
        api, rounds, version = self._api, 0, -1
        while version != api.version:
            version = api.version
            with contextlib.suppress(Refusal):  # A record cannot be read, which the reconciler reports.
                await self._run_members()
            await api.delivered()
            claims = dict(api.objects[kinds.CLAIM])
            try:
                await self._reconciler.reconcile()
            except ApiError as error:
                if error.code != 403:  # A write that Kubernetes would refuse is in the conditions by now.
                    raise
            self._add(*_growth(claims, api.objects[kinds.CLAIM]))
            rounds += 1
            if rounds > _ROUNDS_FOR_EACH_MEMBER * (1 + len(api.objects[kinds.CLAIM])):
                raise Refusal(
                    f"The forecast for {self._key.name} does not come to an end, at: "
                    f"{self._healthy_condition().message} Try again once the cluster is Healthy."
                )

    async def _run_members(self) -> None:
        if not (view := await self._view()):
            return
        members = self._members_from(view)
        workloads.settle(self._api)
        view = await self._view()
        if (
            not view or view.restore
        ):  # Only a pilot can read the store, so a forecast ends where a restore begins.
            return
        response = members.respond(view, self._engine.blueprint(view))
        self._add(*response.effects)
        self._course.notes += response.notes
        old, new = self._version, view.identity.version
        if old and units.version(new) > units.version(old):
            message = f"The data is upgraded from {old} to {new}, and cannot go back. Take a backup first."
            self._add(Effect(Type.UPGRADE, new, message, irreversible=True))
        self._version = new

    def _members_from(self, view: View[Any]) -> Members:
        """Return the members' stand-in, which starts from the first view that there is."""
        if not self._members:
            self._members = Members(self._api, self._servers, view)
            self._version = view.identity.version
        return self._members

    async def _view(self) -> View[Any] | None:
        """Return the cluster's view, or None while it has no identity or cannot be read."""
        await self._api.delivered()
        definition = self._engine.definition
        try:
            cluster: Cluster = msgspec.convert(
                self._api.objects[self._kind][self._key.name], definition.model
            )
        except msgspec.ValidationError:
            return None
        naming = Naming(self._key, self._kind, cluster.metadata.uid, "", definition.infix)
        secret = self._api.objects[kinds.SECRET].get(naming.identity_secret)
        if not secret or not (cluster_id := secret["metadata"].get("labels", {}).get(meta.CLUSTER_ID)):
            return None
        known = identity.read(msgspec.structs.replace(naming, id=cluster_id), secret)
        return self._caches.view(self._key, cluster, known)

    def _note_action(self, view: View[Any], action: Action) -> None:
        """Add the effects of an action that the reconciler has taken. Many actions are only steps towards one."""
        members = self._members_from(view)
        member = view.member(getattr(action, "member", ""))
        if action.reason == actions.RESTART and len(view.members) == 1:
            self._course.notes.append("No client is served while the only member restarts.")
        match action:
            case actions.CreateVolume():
                self._add(Effect(Type.CREATE_VOLUME, member.name, action.message))
            case actions.DeleteVolume():
                self._add(Effect(Type.DELETE_VOLUME, member.name, action.message, members.had_data(member)))
            case actions.RestartMember():
                self._add(Effect(Type.RESTART, member.name, action.message))
            case actions.Order(event="Configure"):
                members.reconfigured(member)
                message = f"Giving {member.name} the new settings, with no restart."
                self._add(Effect(Type.CONFIGURE, member.name, message))
            case actions.Order(event="Switchover"):
                self._add(Effect(Type.MOVE_PRIMARY, member.name, action.message))
            case actions.SetPool():
                names = self._engine.blueprint(view).pool(action.pool).members
                for ordinal, member in enumerate(map(view.member, names)):
                    if member.pod and view.cluster.spec.stopped and not action.replicas:
                        self._add(
                            Effect(Type.STOP, member.name, f"Shutting {member.name} down. Its volume stays.")
                        )
                    elif not member.pod and ordinal < action.replicas and members.had_data(member):
                        self._add(
                            Effect(Type.START, member.name, f"Starting {member.name} on the volume it has.")
                        )

    def _add(self, *effects: Effect) -> None:
        course = self._course
        after = course.waits[-1].reason if course.waits else ""
        for effect in effects:
            if effect.type == Type.RESTART:  # Its settings came with a restart after all.
                superseded = (Type.CONFIGURE, effect.subject, after)
                course.effects = [
                    old for old in course.effects if (old.type, old.subject, old.after) != superseded
                ]
            course.effects.append(msgspec.structs.replace(effect, after=after))

    async def _postponement(self) -> Hold | None:
        """Return the pause or the closed window that puts work off. A hold may hide the window in the conditions."""
        rest = self._healthy_condition()
        if rest.reason == Reason.PAUSED:
            return rest
        view = None if rest.reason in NOTHING_APPLIES else await self._view()
        if view and view.window_closed and (waiting := view.cluster.status.maintenance):
            return Hold(
                Reason.AWAITING_WINDOW, maintenance_status.message(view, waiting), until=waiting.until
            )
        return None

    def _healthy_condition(self) -> Hold:
        conditions = self._api.objects[self._kind][self._key.name]["status"]["conditions"]
        found = next(condition for condition in conditions if condition["type"] == "Healthy")
        return Hold(found["reason"], found.get("message", ""))

    async def _conclude(self, rest: Hold) -> None:
        course = self._course
        if rest.reason not in _AT_REST:
            course.held = rest
        elif rest.reason == Reason.CONVERGED:
            course.remark = rest.message.partition(". ")[2]
        with contextlib.suppress(Refusal):
            if view := await self._view():
                blueprint = self._engine.blueprint(view)
                course.users = () if blueprint.accounts_from else blueprint.credentials
                course.secrets = {name for kind, name in view.objects if kind == kinds.SECRET}
                if (
                    view.window
                    and view.window.open
                    and any(effect.type == Type.RESTART for effect in course.effects)
                ):
                    course.notes.append(
                        "The maintenance window is open. Restarts that it does not last for wait for the next."
                    )
                if view.restore and not course.held:
                    self._add(Effect(Type.RESTORE, view.name, "Restoring the data from spec.fromBackup."))
                    course.notes.append(
                        "Only a member can read the store, so the restore's outcome is not predicted."
                    )


def _growth(before: dict[str, Json], after: dict[str, Json]) -> Iterator[Effect]:
    """Yield an effect for each claim that asks for more than it did. Towards maxSize, that takes no action."""
    for name in sorted(before.keys() & after.keys()):
        old, new = (
            msgspec.convert(claims[name], Claim).spec.resources.requests.storage for claims in (before, after)
        )
        if old != new:
            member = name.removeprefix(CLAIM_PREFIX)
            message = f"Growing the volume of {member} from {old} to {new}. It cannot shrink again."
            yield Effect(Type.GROW_VOLUME, member, message, irreversible=True)
