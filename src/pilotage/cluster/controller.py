"""One pass over one cluster: observe, keep the supporting objects, take at most one action, write status."""

import contextlib
import logging
from datetime import datetime
from typing import Any

import msgspec

from pilotage.api.cluster import Cluster
from pilotage.api.schema import Json, Kind
from pilotage.cluster import actions
from pilotage.cluster.actions import Action, Outcome
from pilotage.cluster.apply import backup_writes, deletion, execute, rotation_steps, supporting
from pilotage.cluster.backup_plan import BackupPlan, BackupPlanner, Notice
from pilotage.cluster.engine import Engine
from pilotage.cluster.naming import Naming
from pilotage.cluster.observe.caches import Caches
from pilotage.cluster.plan import operations
from pilotage.cluster.resources.workload import Platform
from pilotage.cluster.security import certificates, identity, rotation
from pilotage.cluster.security.rotation import Rotation
from pilotage.cluster.status import compose, status
from pilotage.cluster.status.publisher import StatusPublisher
from pilotage.cluster.view import Key, View
from pilotage.cluster.writer import Clash, Writer
from pilotage.controller import clock
from pilotage.controller.result import Wait
from pilotage.errors import Refusal
from pilotage.kube import kinds
from pilotage.kube.client import ApiError, Kube

log = logging.getLogger(__name__)

POLL = 10.0  # For what no watch covers: users' own Secrets, and strangers' objects under our names.
RESYNC = 3600.0  # For whatever else ages.
_POLLED = ("NameClash", "SecretUnusable", "Deleting", "Refused")


class ClusterReconciler:
    def __init__(
        self,
        kube: Kube,
        store: Caches,
        platform: Platform,
        engine: Engine[Any],
        key: Key,
        settled: dict[tuple[Kind, str], str],
        plan_backups: BackupPlanner | None = None,
    ) -> None:
        self._kube, self._store, self._platform, self._engine, self._key = kube, store, platform, engine, key
        self._settled, self._kind = settled, engine.definition.kind
        self._publisher = StatusPublisher(kube, store, self._kind, key)
        self._body: Json = store.get(self._kind, key).get(key.name, {})
        self._view: View[Any] | None = None
        self._writer: Writer | None = None
        self._plan_backups, self._backup_plan = plan_backups, BackupPlan()
        self._rotation: Rotation | None = None
        self._due: datetime | None = None  # Of the certificate, while the spec is refused.

    async def run(self) -> float | None:
        """Returns when to come back unprompted. Raises if the pass failed, after logging why."""
        try:
            return await self._run()
        except Exception as error:
            if not _passing(error):
                log.warning("The pass failed: %s", error, exc_info=not isinstance(error, ApiError))
            raise

    async def _run(self) -> float | None:
        if not self._body:
            await self._publisher.operations(why := f"The {self._kind.name} {self._key.name} does not exist.")
            await self._publisher.operations(why, rotations=True)
            await self._unattended(why, gone=True)
            return None
        try:
            outcome = await self._work()
        except Clash as clash:
            outcome = Wait("NameClash", str(clash))
        except Refusal as refusal:
            outcome, self._view = Wait("Refused", str(refusal)), None
        except Exception as error:
            if not _passing(error):
                with contextlib.suppress(ApiError):
                    await self._publish(Wait("Failed", f"The operator failed, and will try again: {error}"))
            raise
        if outcome is None:
            return None
        step = self._rotation.next_step() if self._rotation else None
        await self._publish(rotation.told(outcome, step))
        if self._rotation and self._writer:
            await rotation_steps.advance(self._writer, self._publisher, self._body, self._rotation, step)
        elif isinstance(outcome, Wait):
            await self._publisher.operations(outcome.message, rotations=True)
        await self._file(outcome)
        if isinstance(outcome, Action):
            return 0.2 if actions.destroys(outcome) else 0.0
        moments = self._backup_plan.wake, self._rotation.wake() if self._rotation else self._due
        wake = min(filter(None, moments), default=None)
        due = max(0.0, (wake - clock.now()).total_seconds()) if wake else RESYNC
        return min(due, POLL if self._polls(outcome) else RESYNC)

    async def _work(self) -> Outcome | None:
        if self._body["metadata"].get("deletionTimestamp"):
            return await self._finalize()
        self._keep(
            await deletion.set_finalizer(self._kube, self._kind, self._body, deletion.wanted(self._body))
        )
        try:
            cluster: Cluster = msgspec.convert(self._body, self._engine.definition.model)
        except msgspec.ValidationError as error:
            return Wait("InvalidSpec", f"The resource cannot be read, so nothing is changed: {error}")
        cluster_id = await identity.find_id(self._kube, self._key, cluster.status.cluster_id)
        naming = Naming(
            self._key, self._kind, cluster.metadata.uid, cluster_id, self._engine.definition.infix
        )
        writer = Writer(self._kube, self._store, naming, self._settled)
        problems = self._engine.problems(cluster)
        secret = await writer.find(kinds.SECRET, naming.identity_secret)
        if problems or cluster.spec.paused:
            if secret:
                self._writer, self._view = (
                    writer,
                    self._store.view(self._key, cluster, identity.read(naming, secret)),
                )
                self._prepare(writer, self._view)
            if cluster.spec.paused:
                return Wait("Paused", "The operator changes nothing. Unset spec.paused to go on.")
            if self._view:
                await supporting.follow_health(writer, self._view, self._engine.assess(self._view))
                self._due = await certificates.keep_alive(writer, self._view, clock.now())
            return Wait(
                "InvalidSpec",
                f"Nothing is changed until the spec is mended. {'; '.join(map(str, problems))}.",
            )
        secret = secret or await identity.create(writer, cluster)
        self._writer, self._view = writer, self._store.view(self._key, cluster, identity.read(naming, secret))
        identity.require_own_restore(cluster, self._view.identity)
        return await self._converge(writer, self._view, secret)

    async def _converge(self, writer: Writer, view: View[Any], secret: Json) -> Outcome:
        engine, cluster = self._engine, view.cluster
        known = await identity.note_version(writer, view.identity, list(view.members.values()))

        def look() -> View[Any]:
            self._view = self._store.view(self._key, cluster, known)
            return self._view

        await backup_writes.check_claims(self._kube, self._store, view)
        blueprint = engine.blueprint(look())
        waits = await supporting.ensure_foundation(writer, view, blueprint, secret)
        view = look()
        await supporting.follow_health(writer, view, engine.assess(view))
        await supporting.ensure_crew(writer, self._platform, engine, view, engine.blueprint(view))
        briefed, view = view, look()
        self._prepare(writer, view)
        outcome = self._backup_plan.hold or engine.next_action(view)
        if not isinstance(outcome, Action):
            outcome = compose.while_restoring(view, outcome, self._backup_plan.restoring)
            outcome = waits[0] if waits and not cluster.spec.stopped else outcome
        else:
            await self._act(writer, view, outcome)
        asked, blocked = self._store.operations(self._key, rotations=True), next(iter(waits), None)
        # With the Secrets that the pilots were told of, or a change since would pass for one that they have made.
        view = msgspec.structs.replace(view, objects=briefed.objects)
        self._rotation = Rotation(
            view, blueprint, writer.naming, operations.active(asked), outcome, blocked, clock.now()
        )
        return outcome

    async def _act(self, writer: Writer, view: View[Any], action: Action) -> None:
        if actions.destroys(action):
            view = await self._store.fresh_view(self._key, view.cluster, view.identity)
            latest = await self._kube.get(self._kind, self._key.namespace, self._key.name)
            if not latest or latest["spec"] != self._body["spec"] or self._engine.next_action(view) != action:
                raise ApiError(409, "the caches are behind")
        await execute.take(writer, self._platform, self._engine, view, action)
        await self._publisher.event(self._body, "Normal", action.reason, action.message)

    def _prepare(self, writer: Writer, view: View[Any]) -> None:
        if self._plan_backups:
            self._backup_plan = self._plan_backups(self._engine, writer.naming, view, clock.now())

    async def _file(self, outcome: Outcome) -> None:
        """Last, so that no trouble with a backup holds up the cluster. A spec that is refused stops no backup."""
        if not self._view or not self._writer or self._view.cluster.spec.paused:
            return await self._unattended(f"The cluster waits: {getattr(outcome, 'message', '')}", gone=False)
        try:
            for entry in self._backup_plan.entries:
                if isinstance(entry, Notice):
                    await self._publisher.event(self._body, entry.severity, entry.reason, entry.message)
                elif entry.verb == "ensure":
                    await self._writer.ensure(entry.kind, entry.body)
                else:
                    await backup_writes.file(self._kube, self._store, self._key.namespace, [entry])
        except (ApiError, Clash) as error:
            if not _passing(error):
                await self._unattended(f"The operator failed, and will try again: {error}", gone=False)
            raise

    async def _unattended(self, why: str, gone: bool) -> None:
        entries = list(backup_writes.unattended(self._store, self._key, why, gone))
        await backup_writes.file(self._kube, self._store, self._key.namespace, entries)

    async def _finalize(self) -> Wait | None:
        body = await self._kube.get(self._kind, self._key.namespace, self._key.name)
        if not body or body["metadata"]["uid"] != self._body["metadata"]["uid"]:
            return None
        if deletion.wanted(body):
            cluster_id = await identity.find_id(
                self._kube, self._key, body.get("status", {}).get("clusterID", "")
            )
            if wait := await deletion.erase(self._kube, self._key, cluster_id):
                return wait
        await deletion.set_finalizer(self._kube, self._kind, body, False)
        return None

    async def _publish(self, outcome: Outcome) -> None:
        view, now = self._view, clock.timestamp()
        new = None
        if view and self._writer:
            try:
                new, outcome = compose.compose(
                    self._engine, self._writer.naming, view, self._backup_plan, outcome, now
                )
            except Refusal as refusal:  # A paused cluster's record is first read here.
                outcome, self._view = Wait("Refused", str(refusal)), None
        if new is None:
            assert isinstance(outcome, Wait)
            new = status.only_why(self._body, outcome, now)
        await self._publisher.status(self._body, new, outcome)

    def _keep(self, body: Json) -> None:
        self._body = body
        self._store.put(self._kind, body)

    def _polls(self, outcome: Outcome) -> bool:
        if isinstance(outcome, Wait) and outcome.reason in _POLLED:
            return True
        if not self._view:
            return False
        given = any(each.source for each in self._engine.blueprint(self._view).credentials)
        return given or bool(self._view.cluster.spec.tls.server_secret)


def _passing(error: Exception) -> bool:
    """Not worth telling: the API is away, a cache was behind, or the namespace is being deleted."""
    return isinstance(error, ApiError) and (error.code in (0, 409) or "is being terminated" in str(error))
