"""Planning all that concerns one cluster's backups: its schedules, backups, their removal and tests, and its restore.

The work itself is done by pilots, which find their jobs in a ConfigMap: `Take` makes a backup, `Tidy` removes
files, and `Choose` finds the backup to restore. `retention` decides which backups expire.

Invariant: one backup runs at a time, and never beside the removal of files.
"""

from collections.abc import Iterator, Sequence
from datetime import datetime, timedelta
from typing import Any

import msgspec
from msgspec.structs import replace

from pilotage.api import meta, stored, times
from pilotage.api.backup import (
    BACKUP,
    KEEP,
    SCHEDULE,
    BackupSchedule,
    BackupStatus,
    DatabaseBackup,
    StoreSpec,
)
from pilotage.api.cluster import LastBackup
from pilotage.api.meta import Metadata
from pilotage.api.reasons import Reason
from pilotage.api.schema import Json
from pilotage.backup import orders
from pilotage.backup.controller import backups, outcomes, policy, removal, restore_tests, restores, schedules
from pilotage.backup.controller.policy import BackupEngine
from pilotage.backup.controller.writes import set_finalizer, set_status
from pilotage.backup.orders import BackupJobs, Choose, Take, Tidy
from pilotage.cluster.backup_plan import BackupPlan, Event, Write
from pilotage.cluster.naming import Naming
from pilotage.cluster.resources import backup_stores, objects
from pilotage.cluster.view import View
from pilotage.controller.patches import metadata_patch
from pilotage.controller.result import Wait
from pilotage.kube import kinds

POLL = timedelta(seconds=10)  # For claims, which no watch covers, and for timeouts.


def plan_backups(engine: BackupEngine[Any], naming: Naming, view: View[Any], now: datetime) -> BackupPlan:
    """Plan the next writes for a cluster's backups, as a pure function of what was observed."""
    return _BackupPlanner(engine, naming, view, now).plan()


def plan_blocked(
    cluster_backups: Sequence[DatabaseBackup],
    cluster_schedules: Sequence[BackupSchedule],
    why: str,
    cluster_gone: bool,
    now: datetime,
) -> Iterator[Write]:
    """Plan the statuses that say why a cluster's backups and schedules cannot go on.

    Only pilots reach a store. So the files of a cluster that is gone stay, whatever a backup's deletionPolicy.
    """
    for backup in cluster_backups:
        status = backup.status
        if cluster_gone and (release := set_finalizer(backup, False)):
            yield from release
        elif cluster_gone and status.phase == "Running":
            failed = replace(status, phase="Failed", message=why, finished_at=times.text(now))
            yield from set_status(BACKUP, backup, failed)
        elif status.phase in (None, "Pending"):
            yield from set_status(BACKUP, backup, backups.pending(backup, why))
    for schedule in cluster_schedules:
        generation = schedule.metadata.generation
        idle = replace(schedule.status, message=why, next_schedule_time="", observed_generation=generation)
        yield from set_status(SCHEDULE, schedule, idle)


class _BackupPlanner:
    """Collects the steps of one plan."""

    def __init__(self, engine: BackupEngine[Any], naming: Naming, view: View[Any], now: datetime) -> None:
        self._engine, self._naming, self._view, self._now = engine, naming, view, now
        self._config_map = view.objects.get((kinds.CONFIG_MAP, naming.backup))
        self._current_jobs = BackupJobs()
        self._damage = ""
        if self._config_map:
            text = self._config_map.get("data", {}).get(orders.KEY, "")
            try:
                self._current_jobs = stored.decode(text, BackupJobs, 1, f"The ConfigMap {naming.backup}")
            except stored.Damaged as damage:  # The pilots drop it too, so nothing that it ordered still runs.
                self._damage = f"{damage} It is written anew."
        self._steps: list[Write | Event] = []
        self._written: set[tuple[str, str]] = set()  # By kind and name.
        self._requeue_times: list[datetime] = []

    def plan(self) -> BackupPlan:
        view = self._view
        for backup in view.backups:
            self._add(outcomes.bring_back(backup))
        tidy, tidying = self._follow_removal()
        take = self._advance_backups(tidying)
        if take or any(backup.status.phase == "Running" for backup in view.backups):
            tidy = None
        elif not tidying and not self._steps:
            tidy = self._next_removal(tidy)
        finalized = removal.needing_finalizer(view)
        for backup in view.backups:
            self._add(set_finalizer(backup, backup.metadata.name in finalized))
        keeping = self._keep_for_recovery()
        self._advance_schedules()
        self._advance_restore_tests()
        for backup in view.backups:
            self._add(outcomes.save(backup))
        self._mark_restored()
        stage = self._advance_restore()
        if self._damage:
            self._steps.append(Event("Warning", Reason.BACKUP_ORDERS_DAMAGED, self._damage))
        job_writes = self._job_writes(take, tidy, stage.job if stage else None)
        if (stage and stage.hold) or any(store.status.message for store in backup_stores.used(view)):
            self._requeue_times.append(self._now + POLL)
        return BackupPlan(
            steps=(*job_writes, *self._steps),
            hold=stage.wait if stage and stage.hold else keeping,
            restoring=stage.wait if stage else None,
            status=self._cluster_status(),
            requeue_at=min(self._requeue_times, default=None),
        )

    def _advance_backups(self, tidying: bool) -> Take | None:
        """Follow the running backup, or begin the oldest that can. Returns the running one's job."""
        view = self._view
        unfinished = [backup for backup in view.backups if not backup.status.finished]
        running = next((backup for backup in unfinished if backup.status.phase == "Running"), None)
        awaited = ""
        if running:
            awaited = running.metadata.name
        elif tidying:
            awaited = "old backups to be deleted"
        for backup in unfinished:
            if backup is running:
                self._set_status(backup, backups.follow(self._engine, view, backup, self._now))
            elif backup.metadata.deletion_timestamp:
                continue
            elif awaited:
                self._set_status(backup, backups.pending(backup, f"Waiting for {awaited}."))
            else:
                status = backups.begin(self._engine, view, backup, self._now)
                self._set_status(backup, status)
                if status.phase == "Running":
                    awaited = backup.metadata.name
                self._requeue_times.append(self._now + POLL)
        # No file is written before the finalizer is there to have it removed.
        if not running or set_finalizer(running, True) or running.status.cluster_id != view.identity.id:
            return None
        return backups.take_job(self._engine, view, running)

    def _advance_schedules(self) -> None:
        view, restore = self._view, self._view.identity.restore
        restored = bool(restore and restore.done and restore.chosen)
        unprotected = restored and not self._cluster_status()["lastBackup"]
        for schedule in view.schedules:
            store = backups.writable_store(self._engine, view, schedule.spec.store)
            archived = schedule.spec.store in view.cluster.spec.stores
            problem = store.message if isinstance(store, Wait) else ""
            writes, next_time = schedules.advance(
                schedule, view.backups, view.identity.id, self._now, problem, archived, unprotected
            )
            self._add(writes)
            if next_time:
                self._requeue_times.append(next_time)

    def _advance_restore_tests(self) -> None:
        step = restore_tests.advance(self._naming, self._view, self._now)
        if self._add(step.writes) and step.event:
            self._steps.append(step.event)
        if due := self._now + POLL if step.polling else step.next_time:
            self._requeue_times.append(due)

    def _mark_restored(self) -> None:
        """Note on the resource which UID its restore was for. See `identity.require_own_restore`."""
        metadata, restore = self._view.cluster.metadata, self._view.identity.restore
        if restore and restore.owner == metadata.uid != metadata.annotations.get(meta.RESTORED_AS):
            change = {
                "name": metadata.name,
                "uid": metadata.uid,
                "annotations": {meta.RESTORED_AS: metadata.uid},
            }
            self._steps.append(Write("patch", self._naming.kind, {"metadata": change}))

    def _keep_for_recovery(self) -> Wait | None:
        """Mark the backups that must outlive a forced recovery, and hold the cluster until they are marked.

        Nothing remembers a recovery once it has ended, so they could not be marked later.
        """
        marks = schedules.keep_for_recovery(self._view)
        if self._add(marks):
            message = (
                f"Earlier backups no longer expire, since the recovery may lose what they hold: see {KEEP}."
            )
            self._steps.append(Event("Normal", Reason.BACKUPS_KEPT, message))
        return Wait(Reason.KEEPING_BACKUPS, "Marking the backups that are not to expire.") if marks else None

    def _follow_removal(self) -> tuple[Tidy | None, bool]:
        """Record the result of the current removal job. Returns the job if it is to stay, and whether it runs."""
        tidy = self._current_jobs.tidy
        outcome = policy.outcome(self._view, tidy, "tidy", next(iter(tidy.members))) if tidy else None
        if not tidy or not outcome:
            return None, False
        if not outcome.ended:
            return tidy, True
        self._add(list(removal.record_outcome(self._view.backups, tidy, outcome)))
        stays = outcome.failure or self._steps  # To be retried, or until its result is written.
        return (tidy if stays else None), False

    def _next_removal(self, failed: Tidy | None) -> Tidy | None:
        """Return the removal job that is to stand in the ConfigMap, now that none runs."""
        view = self._view
        if not removal.due(view):
            return None
        if failed and self._now < (retry := times.parse(failed.id) + removal.RETRY):
            self._requeue_times.append(retry)
            return failed
        if any(policy.present(member) and policy.report(member).take.id for member in view.members.values()):
            return None  # That member may still be writing a backup.
        # A job whose ID was used before would be answered by the report on the earlier one.
        earlier = (self._current_jobs.tidy, *(policy.report(member).tidy for member in view.members.values()))
        if any(job and job.id == backups.compact_time(self._now) for job in earlier):
            self._requeue_times.append(self._now + timedelta(seconds=1))
            return self._current_jobs.tidy
        new = removal.tidy_job(self._engine, view, failed, self._now)
        if isinstance(new, Wait):
            for backup in removal.due(view):
                self._add(removal.report_delay(backup, new.message))
            return None
        return new

    def _advance_restore(self) -> restores.Stage | None:
        """Plan an unfinished restore's next stage, which is recorded on the identity Secret."""
        view = self._view
        if not (old := view.restore):
            return None
        stage = restores.advance(self._engine, view, old, self._engine.blueprint(view).version)
        if stage.restore != old:
            secret = view.objects[kinds.SECRET, self._naming.identity_secret]
            metadata = msgspec.convert(secret["metadata"], Metadata)
            patch = metadata_patch(metadata, annotations=stage.restore.annotations)
            self._steps.append(Write("patch", kinds.SECRET, patch))
            if stage.restore.done:
                reason = Reason.RESTORED if stage.restore.chosen else Reason.STORE_EMPTY
                self._steps.append(Event("Normal", reason, stage.wait.message))
        return stage

    def _job_writes(self, take: Take | None, tidy: Tidy | None, choose: Choose | None) -> list[Write]:
        """Return the writes that let the pilots read the stores' credentials, and then give them the jobs."""
        naming, jobs = self._naming, BackupJobs(take=take, tidy=tidy, choose=choose)
        stores: list[StoreSpec] = [store.spec for store in backup_stores.used(self._view)]
        stores += [job.place.store for job in (take, tidy, choose, self._view.restore) if job and job.place]
        if not stores and not self._config_map:
            return []
        secrets = sorted({name for store in stores for name in store.secrets})
        data = {orders.KEY: msgspec.json.encode(jobs, order="deterministic").decode()}
        return [
            Write("ensure", kinds.ROLE, objects.secrets_role(naming, naming.backup, secrets)),
            Write("ensure", kinds.ROLE_BINDING, objects.role_binding(naming, naming.backup)),
            Write("ensure", kinds.CONFIG_MAP, {"metadata": naming.owned(naming.backup), "data": data}),
        ]

    def _set_status(self, backup: DatabaseBackup, status: BackupStatus) -> None:
        """Plan a backup's new status, and an Event if it begins, ends or is interrupted."""
        if self._add(set_status(BACKUP, backup, status)) and status.phase != backup.status.phase:
            message = f"{backup.metadata.name}: {status.message}"
            if status.phase != "Pending" or backup.status.phase == "Running":
                reason = Reason.BACKUP_INTERRUPTED if status.phase == "Pending" else f"Backup{status.phase}"
                good = status.phase in ("Running", "Succeeded")
                self._steps.append(Event("Normal" if good else "Warning", reason, message))

    def _add(self, writes: list[Write]) -> bool:
        """Add the writes to objects that have none yet, and return whether there were any.

        A second write would carry a stale resourceVersion. It is planned again by the next reconciliation.
        """
        new = [write for write in writes if _target(write) not in self._written]
        self._written.update(map(_target, new))
        self._steps += new
        return bool(new)

    def _cluster_status(self) -> Json:
        """Return the cluster's status.lastBackup and lastProvenBackup, which outlive the backups' resources."""
        status = self._view.cluster.status
        good = [
            backup
            for backup in self._view.backups
            if backup.status.phase == "Succeeded" and backup.status.cluster_id == self._view.identity.id
        ]
        disproved = [backup.metadata.name for backup in good if backup.status.tested == "Failed"]
        proven = status.last_proven_backup
        return {
            "lastBackup": _latest(status.last_backup, good),
            "lastProvenBackup": _latest(
                None if proven and proven.name in disproved else proven,
                [backup for backup in good if backup.status.tested == "Passed"],
            ),
        }


def _latest(known: LastBackup | None, candidates: Sequence[DatabaseBackup]) -> LastBackup | None:
    found = (LastBackup(name=backup.metadata.name, time=backup.status.started_at) for backup in candidates)
    return max(filter(None, (known, *found)), key=lambda backup: backup.time, default=None)


def _target(write: Write) -> tuple[str, str]:
    return write.kind.name, write.body["metadata"]["name"]
