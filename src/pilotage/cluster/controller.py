"""The cluster controller: it reconciles one database cluster of any engine, one action at a time."""

import contextlib
from datetime import datetime
from functools import partial
from typing import Any, Protocol

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from pilotage.api.backup import TEST_OF
from pilotage.api.cluster import Cluster
from pilotage.api.meta import Metadata
from pilotage.api.operation import KIND as OPERATION
from pilotage.api.reasons import Reason
from pilotage.api.schema import Json, Kind
from pilotage.cluster import actions
from pilotage.cluster.actions import Action, Outcome
from pilotage.cluster.apply import deletion, execute, growing, rotation_steps, supporting
from pilotage.cluster.backup_plan import BackupPlan
from pilotage.cluster.engine import Engine
from pilotage.cluster.naming import Naming
from pilotage.cluster.observe import resizing
from pilotage.cluster.observe.caches import Caches
from pilotage.cluster.plan import growth, maintenance, operations
from pilotage.cluster.resources.workload import Platform
from pilotage.cluster.security import certificates, identity, rotation
from pilotage.cluster.security.rotation import Rotation
from pilotage.cluster.status import compose, growth_condition, status
from pilotage.cluster.status.operation_history import OperationHistory
from pilotage.cluster.status.publisher import StatusPublisher
from pilotage.cluster.view import Key, View
from pilotage.cluster.writer import Clash, Writer
from pilotage.controller import clock
from pilotage.controller.result import Done, Wait
from pilotage.controller.runner import is_transient
from pilotage.errors import Refusal
from pilotage.kube import kinds
from pilotage.kube.client import ApiError, Kube

POLL = 10.0  # Seconds. For what no watch covers: users' own Secrets, and foreign objects under our names.
RESYNC = 3600.0  # For anything else that changes with time alone.
AFTER_DELETION = 0.2  # A delete returns no object to cache, so the watch needs a moment to bring it.
_POLLED_REASONS = (
    Reason.NAME_CLASH,
    Reason.SECRET_UNUSABLE,
    Reason.SERVICE_REFUSED,
    Reason.DELETING,
    Reason.REFUSED,
)


class Backups(Protocol):
    """The backup controller of one cluster, which `backup.controller.reconciler` implements.

    The cluster's reconciler calls it, so that a cluster has one queue key and its writes stay in order.
    """

    async def check_stores(self, view: View[Any]) -> None:
        """Write to each BackupStore's status whether its claim or Secret is usable."""

    def plan(self, naming: Naming, view: View[Any]) -> BackupPlan:
        """Decide what to do for the cluster's schedules, backups and restore. It writes nothing."""

    async def apply(self, plan: BackupPlan, writer: Writer, body: Json) -> None:
        """Make the plan's writes, and record its Events on the cluster, whose resource is `body`."""

    async def report_blocked(self, why: str, cluster_gone: bool = False) -> None:
        """Tell the cluster's backups and schedules why nothing is done for them."""


class Observed(Struct, frozen=True):
    """A cluster whose resource can be read, and which has an identity."""

    view: View[Any]
    writer: Writer
    identity_secret: Json
    suspended: Wait | None  # Why its spec is not followed: it is paused or invalid.
    growth_failure: growth.Failure | None = None


class Result(Struct, frozen=True):
    """What planning and applying hand on to publishing. A part is None if they did not get as far."""

    outcome: Outcome
    observed: Observed | None = None  # With the latest view.
    backup_plan: BackupPlan = BackupPlan()
    rotation: Rotation | None = None
    rotation_step: actions.Step = None
    certificate_due: datetime | None = None  # Only if paused or invalid. Otherwise see `rotation`.
    error: Exception | None = None  # To be raised, so that the runner retries.


class ClusterReconciler:
    """Reconciles one cluster. The engine decides what to do, and this class does the reading and writing."""

    def __init__(
        self, kube: Kube, caches: Caches, platform: Platform, engine: Engine[Any], key: Key, backups: Backups
    ) -> None:
        self._kube, self._caches, self._platform = kube, caches, platform
        self._engine, self._key, self._backups = engine, key, backups
        self._kind = engine.definition.kind
        self._publisher = StatusPublisher(kube, caches, self._kind, key)
        # These two are all that is remembered between reconciliations, and both only save requests.
        self._history = OperationHistory(
            kube, self._kind.name, key.namespace, key.name, partial(caches.put, OPERATION)
        )
        self._normalized: dict[tuple[Kind, str], str] = {}

    async def reconcile(self) -> float | None:
        """Observe the cluster, plan and apply at most one action, and publish the outcome in its status.

        Returns the seconds until the next reconciliation, which a watch event may bring forward:

        - After an `Action`, at once, to plan the next one.
        - After `Wait` or `Done`, when a schedule, certificate, rotation or window is due, and at most `RESYNC`.
          It is at most `POLL` if the cluster depends on something that is not watched.
        - None once the cluster is gone, which ends its reconciliations.

        A name clash or a `Refusal` needs a person, and so becomes a `Wait`. Any other error is raised, for the
        runner to retry with back-off. Unless it is transient, it is first published with the reason Failed.
        """
        body = self._caches.get(self._kind, self._key).get(self._key.name)
        requested = self._caches.get(OPERATION, self._key).values()
        self._caches.admit(self._key, await self._history.admit(requested, target_exists=bool(body)))
        if not body:
            await self._report_missing()
            return None

        # Observe, plan and apply.
        try:
            if body["metadata"].get("deletionTimestamp"):
                if not (wait := await self._finalize(body)):
                    return None
                result = Result(wait)
            else:
                body = await self._sync_finalizer(body)
                observed = await self._observe(body)
                if isinstance(observed, Wait):
                    result = Result(observed)
                elif observed.suspended:
                    result = await self._maintain(observed, observed.suspended)
                else:
                    result = await self._converge(body, observed)
        except Exception as error:
            result = _interrupted(error)

        # Publish.
        if result.error:
            if not is_transient(result.error):
                with contextlib.suppress(ApiError):
                    await self._publish(body, result, result.outcome)
            raise result.error
        published = await self._publish(
            body, result, rotation.reported_outcome(result.outcome, result.rotation_step)
        )

        # Rotation and backups come last, so that an error in them never holds up the cluster or its status.
        await self._rotate(body, result)
        await self._back_up(body, published)
        return self._requeue_after(published)

    async def _observe(self, body: Json) -> Observed | Wait:
        """Read the cluster and its objects, and give a new cluster its identity. A Wait says why there is no view."""
        try:
            cluster: Cluster = msgspec.convert(body, self._engine.definition.model)
        except msgspec.ValidationError as error:
            return Wait(Reason.INVALID_SPEC, f"The resource cannot be read, so nothing is changed: {error}")
        cluster_id = await identity.find_id(self._kube, self._key, cluster.status.cluster_id)
        naming = Naming(
            self._key, self._kind, cluster.metadata.uid, cluster_id, self._engine.definition.infix
        )
        writer = Writer(self._kube, self._caches, naming, self._normalized)
        suspended = self._why_suspended(cluster)
        secret = await writer.find(kinds.SECRET, naming.identity_secret)
        if not secret:
            if suspended:
                return suspended
            secret = await identity.create(writer, cluster)
        view = self._caches.view(self._key, cluster, identity.read(naming, secret))
        return Observed(view, writer, secret, suspended)

    def _why_suspended(self, cluster: Cluster) -> Wait | None:
        problems = self._engine.problems(cluster)
        if cluster.spec.paused:
            return Wait(
                Reason.PAUSED,
                "The operator changes nothing but certificates and the budget. Unset spec.paused to go on.",
            )
        if problems:
            listed = "; ".join(map(str, problems))
            return Wait(Reason.INVALID_SPEC, f"Nothing is changed until the spec is fixed. {listed}.")
        return None

    async def _converge(self, body: Json, observed: Observed) -> Result:
        """Bring the supporting objects up to date, then plan and apply the cluster's next action."""
        engine, writer, view = self._engine, observed.writer, observed.view
        backup_plan = BackupPlan()
        try:
            identity.require_own_restore(view)
            known = await identity.note_version(writer, view.identity, list(view.members.values()))
            known = await identity.note_established(writer, known, view.cluster)

            # Each group of objects is built from the one before, so the caches are read again in between.
            await self._backups.check_stores(view)
            view = self._caches.view(self._key, view.cluster, known)
            blueprint = engine.blueprint(view)
            waits = await supporting.ensure_prerequisites(
                writer, self._platform, view, blueprint, observed.identity_secret
            )
            failure = await growing.grow_volumes(writer, self._publisher, body, view, blueprint)
            observed = replace(observed, growth_failure=failure)
            view = self._caches.view(self._key, view.cluster, known)
            await supporting.sync_roles_and_budget(writer, view, engine.assess(view))
            # The orders would begin the restore, so they wait with it.
            if not (too_small := growth.restore_hold(view, blueprint.pools, failure)):
                await supporting.ensure_members(
                    writer, self._platform, engine, view, engine.blueprint(view), failure
                )
                waits += [failure.why] if failure else []
            objects_in_orders = view.objects
            view = self._caches.view(self._key, view.cluster, known)

            # Plan, and apply.
            backup_plan = self._backups.plan(writer.naming, view)
            outcome = backup_plan.hold or too_small or engine.next_action(view)
            if isinstance(outcome, Done):
                outcome = maintenance.clear_request(view) or outcome
            blocked = waits[0] if waits else None
            if isinstance(outcome, Action):
                await self._apply(body, writer, view, outcome)
            elif blocked and not view.cluster.spec.stopped:
                outcome = blocked
            elif not too_small:
                outcome = compose.while_restoring(view, outcome, backup_plan.restoring)

            # A rotation sees the Secrets that the pilots' orders name. It would take a later change for one
            # that the pilots have already made.
            rotation_view = replace(view, objects=objects_in_orders)
            operation = operations.active(self._caches.operations(self._key, rotations=True))
            rotation_plan = Rotation(
                rotation_view, blueprint, writer.naming, operation, outcome, blocked, clock.now()
            )
            rotation_step = rotation_plan.next_step()
        except Exception as error:
            if isinstance(error, Refusal | Clash):  # It lasts until a person acts, which may take months.
                latest = self._caches.view(self._key, view.cluster, view.identity)
                await certificates.keep_alive(writer, latest, clock.now())
            return _interrupted(error, replace(observed, view=view), backup_plan)
        return Result(outcome, replace(observed, view=view), backup_plan, rotation_plan, rotation_step)

    async def _maintain(self, observed: Observed, suspended: Wait) -> Result:
        """Do what cannot wait for a valid spec: backups, role labels, the budget and the certificate.

        A paused cluster keeps its role labels, and its backups are only planned, which its status needs.
        """
        writer, view = observed.writer, observed.view
        backup_plan = BackupPlan()
        due = None
        try:
            due = await certificates.keep_alive(writer, view, clock.now())
            backup_plan = self._backups.plan(writer.naming, view)
            if view.cluster.spec.paused:
                await supporting.sync_budget(writer, self._engine.assess(view))
            else:
                await supporting.sync_roles_and_budget(writer, view, self._engine.assess(view))
        except Exception as error:
            return _interrupted(error, observed, backup_plan)
        return Result(suspended, observed, backup_plan, certificate_due=due)

    async def _apply(self, body: Json, writer: Writer, view: View[Any], action: Action) -> None:
        """Take an action and record its Event. A destructive one is first planned again, from uncached reads.

        So is a change of image outside the maintenance window, which depends on what the pods run now.
        """
        if actions.destroys(action) or (view.window_closed and isinstance(action, actions.UpdateVersion)):
            view = await self._caches.fresh_view(self._key, view.cluster, view.identity)
            latest = await self._kube.get(self._kind, self._key.namespace, self._key.name)
            if not latest or latest["spec"] != body["spec"] or self._engine.next_action(view) != action:
                raise ApiError(409, "the caches are behind")
        await execute.apply_action(writer, self._platform, self._engine, view, action)
        await self._publisher.event(body, "Normal", action.reason, action.message)

    async def _publish(self, body: Json, result: Result, outcome: Outcome) -> Result:
        """Write the status for `outcome`. Returns `result`, without its view if that proves unreadable."""
        now, new = clock.timestamp(), None
        if observed := result.observed:
            try:
                new, outcome = compose.compose(
                    self._engine,
                    observed.writer.naming,
                    observed.view,
                    result.backup_plan,
                    outcome,
                    now,
                    observed.growth_failure,
                )
            except Refusal as refusal:  # A paused cluster's record is first read here.
                outcome = Wait(Reason.REFUSED, str(refusal))
                result = replace(result, observed=None)
        if new is None:
            assert isinstance(outcome, Wait)
            new = status.without_view(body, outcome, now)
        await self._publisher.status(body, new, outcome)
        return result

    async def _rotate(self, body: Json, result: Result) -> None:
        """Apply the rotation's next step, or tell the rotations that were asked for why they wait."""
        if result.rotation and result.observed:
            await rotation_steps.apply(
                result.observed.writer, self._publisher, body, result.rotation, result.rotation_step
            )
        elif isinstance(result.outcome, Wait):
            await self._publisher.waiting_operations(result.outcome.message, rotations=True)

    async def _back_up(self, body: Json, result: Result) -> None:
        """Apply the backup plan, even under an invalid spec, or tell the backups why they wait."""
        if result.observed and not result.observed.view.cluster.spec.paused:
            await self._backups.apply(result.backup_plan, result.observed.writer, body)
        else:
            why = "" if isinstance(result.outcome, Done) else result.outcome.message
            await self._backups.report_blocked(f"The cluster waits: {why}")

    def _requeue_after(self, result: Result) -> float:
        if isinstance(result.outcome, Action):
            return AFTER_DELETION if actions.destroys(result.outcome) else 0.0
        security_due = result.rotation.wake() if result.rotation else result.certificate_due
        window = result.observed.view.window if result.observed else None
        window_due = window.until if window else None
        due = min(filter(None, (result.backup_plan.requeue_at, security_due, window_due)), default=None)
        seconds = max(0.0, (due - clock.now()).total_seconds()) if due else RESYNC
        return min(seconds, POLL if self._needs_polling(result) else RESYNC)

    def _needs_polling(self, result: Result) -> bool:
        """Whether the cluster depends on an object that no watch covers, or on how long a resize takes."""
        if self._history.blocked:
            return True
        if isinstance(result.outcome, Wait) and result.outcome.reason in _POLLED_REASONS:
            return True
        if not result.observed:
            return False
        if result.observed.growth_failure:
            return True
        view = result.observed.view
        if any(map(resizing.awaits_mount, view.members.values())):
            return True
        blueprint = self._engine.blueprint(view)
        findings = growth_condition.findings(view, blueprint.pools, clock.now())
        if any(finding.reason in growth_condition.CHANGES_WITH_TIME for finding in findings):
            return True
        own_passwords = any(credential.source for credential in blueprint.credentials)
        return own_passwords or bool(view.cluster.spec.tls.server_secret)

    async def _sync_finalizer(self, body: Json) -> Json:
        """Add or remove the finalizer to match spec.deletionPolicy, and return the resource as it then is."""
        body = await deletion.set_finalizer(self._kube, self._kind, body, deletion.deletes_data(body))
        self._caches.put(self._kind, body)
        return body

    async def _finalize(self, cached: Json) -> Wait | None:
        """Delete the cluster's data if an uncached read still asks for that. Returns None when it is done."""
        body = await self._kube.get(self._kind, self._key.namespace, self._key.name)
        if not body or body["metadata"]["uid"] != cached["metadata"]["uid"]:
            return None
        if deletion.deletes_data(body):
            cluster_id = await identity.find_id(
                self._kube, self._key, body.get("status", {}).get("clusterID", "")
            )
            if await self._may_erase(body, cluster_id) and (
                wait := await deletion.erase(self._kube, self._key, cluster_id)
            ):
                return wait
        await deletion.set_finalizer(self._kube, self._kind, body, False)
        return None

    async def _may_erase(self, body: Json, cluster_id: str) -> bool:
        """Return False for a throwaway cluster that has met what a user's cluster of the same name has retained."""
        metadata = msgspec.convert(body["metadata"], Metadata)
        if TEST_OF not in metadata.labels:
            return True
        naming = Naming(self._key, self._kind, metadata.uid, cluster_id, self._engine.definition.infix)
        secret = await self._kube.get(kinds.SECRET, self._key.namespace, naming.identity_secret)
        return identity.restored_for(identity.read(naming, secret), metadata)

    async def _report_missing(self) -> None:
        """Tell the operations, backups and schedules that name this cluster that it does not exist."""
        why = f"The {self._kind.name} {self._key.name} does not exist."
        await self._publisher.waiting_operations(why)
        await self._publisher.waiting_operations(why, rotations=True)
        await self._backups.report_blocked(why, cluster_gone=True)


def _interrupted(
    error: Exception, observed: Observed | None = None, backup_plan: BackupPlan | None = None
) -> Result:
    """Return the result of a reconciliation that an error cut short, with what it had learnt by then."""
    backup_plan = backup_plan or BackupPlan()
    if isinstance(error, Clash):
        return Result(Wait(Reason.NAME_CLASH, str(error)), observed, backup_plan)
    if isinstance(error, Refusal):  # The view may hold the very object that cannot be read.
        return Result(Wait(Reason.REFUSED, str(error)), None, backup_plan)
    failed = Wait(Reason.FAILED, f"The operator failed, and will try again: {error}")
    return Result(failed, observed, backup_plan, error=error)
