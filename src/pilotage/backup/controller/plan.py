"""All of one cluster's backup_plan: its schedules, its backups, their removal, and its restore.

Invariant: one backup runs at a time, and never beside the removal of files.
"""

from datetime import datetime, timedelta
from typing import Any

import msgspec

from pilotage.api import stored, times
from pilotage.api.backup import BACKUP, KEEP, BackupStatus, DatabaseBackup, StoreSpec
from pilotage.api.cluster import LastBackup
from pilotage.api.meta import Metadata
from pilotage.api.schema import Json
from pilotage.backup import orders
from pilotage.backup.controller import backups, policy, removal, restores, schedules
from pilotage.backup.orders import BackupJobs, Choose, Take, Tidy
from pilotage.cluster.backup_plan import BackupPlan, Entry, Notice, about, guard, restate
from pilotage.cluster.naming import Naming
from pilotage.cluster.resources import backup_stores, objects
from pilotage.cluster.view import View
from pilotage.controller.result import Wait
from pilotage.kube import kinds

POLL = timedelta(seconds=10)  # For claims, which no watch covers, and for patience that runs out.


def plan_backups(engine: Any, naming: Naming, view: View[Any], now: datetime) -> BackupPlan:
    return _BackupPlanner(engine, naming, view, now).work()


class _BackupPlanner:
    def __init__(self, engine: Any, naming: Naming, view: View[Any], now: datetime) -> None:
        self._engine, self._naming, self._view, self._now = engine, naming, view, now
        self._found = view.objects.get((kinds.CONFIG_MAP, naming.backup))
        self._entries: list[Entry | Notice] = []
        self._given, self._damage = BackupJobs(), ""
        if self._found:
            text, what = self._found.get("data", {}).get(orders.KEY, ""), f"The ConfigMap {naming.backup}"
            try:
                self._given = stored.decode(text, BackupJobs, 1, what)
            except stored.Damaged as damage:  # The pilots drop it too, so nothing that it ordered still runs.
                self._damage = f"{damage} It is written anew."
        self._written: set[tuple[str, str]] = set()
        self._wakes: list[datetime] = []

    def work(self) -> BackupPlan:
        view = self._view
        tidy, busy = self._tidy_in_hand()
        take = self._take(busy)
        if take or any(each.status.phase == "Running" for each in view.backups):
            tidy = None
        elif not busy and not self._entries:
            tidy = self._next_tidy(tidy)
        guarded = removal.needs_guard(view)
        for backup in view.backups:
            self._write(guard(backup, backup.metadata.name in guarded))
        sparing = self._spare()
        for schedule in view.schedules:
            target = backups.target(view, schedule.spec.store)
            unfit = target.message if isinstance(target, Wait) else ""
            entries, following = schedules.advance(schedule, view.backups, view.identity.id, self._now, unfit)
            self._write(entries)
            self._wakes += filter(None, [following])
        stage = self._restore()
        if self._damage:
            self._entries.append(Notice("Warning", "BackupOrdersDamaged", self._damage))
        jobs = self._give(take, tidy, stage.job if stage else None)
        if (stage and stage.hold) or any(each.status.message for each in backup_stores.used(view)):
            self._wakes.append(self._now + POLL)
        return BackupPlan(
            entries=(*jobs, *self._entries),
            hold=stage.wait if stage and stage.hold else sparing,
            restoring=stage.wait if stage else None,
            status=self._status(),
            wake=min(self._wakes, default=None),
        )

    def _take(self, busy: bool) -> Take | None:
        view, unfinished = self._view, [each for each in self._view.backups if not each.status.finished]
        running = next((each for each in unfinished if each.status.phase == "Running"), None)
        ahead = running.metadata.name if running else "old backups to be deleted" * busy
        for each in unfinished:
            if each is running:
                self._restate(each, backups.follow(self._engine, view, each, self._now))
            elif each.metadata.deletion_timestamp:
                continue
            elif ahead:
                self._restate(each, backups.pending(each, f"Waiting for {ahead}."))
            else:
                self._restate(each, status := backups.begin(self._engine, view, each, self._now))
                ahead = each.metadata.name * (status.phase == "Running")
                self._wakes.append(self._now + POLL)
        guarded = running and not guard(running, True) and running.status.cluster_id == view.identity.id
        return backups.order(self._engine, view, running) if running and guarded else None

    def _spare(self) -> Wait | None:
        """The recovery waits for the marks, since nothing remembers it once it has ended."""
        marks = schedules.spare(self._view)
        if self._write(marks):
            message = (
                f"Earlier backups no longer expire, since the recovery may lose what they hold: see {KEEP}."
            )
            self._entries.append(Notice("Normal", "BackupsKept", message))
        return Wait("KeepingBackups", "Marking the backups that are not to expire.") if marks else None

    def _tidy_in_hand(self) -> tuple[Tidy | None, bool]:
        """The removal that was ordered, if it is still of interest, and whether it is under way."""
        tidy = self._given.tidy
        outcome = tidy and policy.outcome(self._view, tidy, "tidy", next(iter(tidy.members)))
        if not tidy or not outcome:
            return None, False
        if outcome.ended:
            self._write(list(removal.settle(self._view.backups, tidy, outcome)))
        return tidy if outcome.failure or self._entries or not outcome.ended else None, not outcome.ended

    def _next_tidy(self, failed: Tidy | None) -> Tidy | None:
        view = self._view
        if not removal.wanted(view):
            return None
        if failed and self._now < (retry := times.parse(failed.id) + removal.RETRY):
            self._wakes.append(retry)
            return failed
        if any(policy.present(each) and policy.report(each).take.id for each in view.members.values()):
            return None  # It may still be writing.
        # An ID that is used again would be settled by the report on its first use.
        used = (self._given.tidy, *(policy.report(each).tidy for each in view.members.values()))
        if any(each and each.id == backups.stamp(self._now) for each in used):
            self._wakes.append(self._now + timedelta(seconds=1))
            return self._given.tidy
        new = removal.order(self._engine, view, failed, self._now)
        if isinstance(new, Wait):
            for each in removal.wanted(view):
                self._write(removal.waiting(each, new.message))
            return None
        return new

    def _restore(self) -> restores.Stage | None:
        view = self._view
        if not (old := view.restore):
            return None
        stage = restores.advance(self._engine, view, old, self._engine.blueprint(view).version)
        if stage.restore != old:
            secret = msgspec.convert(
                view.objects[kinds.SECRET, self._naming.identity_secret]["metadata"], Metadata
            )
            self._entries.append(
                Entry("patch", kinds.SECRET, about(secret, annotations=stage.restore.annotations))
            )
            self._entries += [Notice("Normal", "Restored", stage.wait.message)] * stage.restore.done
        return stage

    def _give(self, take: Take | None, tidy: Tidy | None, choose: Choose | None) -> list[Entry]:
        """The right to read the stores' credentials, and then the jobs."""
        naming, jobs = self._naming, BackupJobs(take=take, tidy=tidy, choose=choose)
        places: list[StoreSpec] = [each.spec for each in backup_stores.used(self._view)]
        places += [
            each.place.store for each in (take, tidy, choose, self._view.restore) if each and each.place
        ]
        if not places and not self._found:
            return []
        secrets = sorted({each.credentials_secret for each in places} - {""})
        data = {orders.KEY: msgspec.json.encode(jobs, order="deterministic").decode()}
        return [
            Entry("ensure", kinds.ROLE, objects.secrets_role(naming, naming.backup, secrets)),
            Entry("ensure", kinds.ROLE_BINDING, objects.role_binding(naming, naming.backup)),
            Entry("ensure", kinds.CONFIG_MAP, {"metadata": naming.owned(naming.backup), "data": data}),
        ]

    def _restate(self, backup: DatabaseBackup, status: BackupStatus) -> None:
        if self._write(restate(BACKUP, backup, status)) and status.phase != backup.status.phase:
            message = f"{backup.metadata.name}: {status.message}"
            if status.phase != "Pending" or backup.status.phase == "Running":
                reason = "BackupInterrupted" if status.phase == "Pending" else f"Backup{status.phase}"
                good = status.phase in ("Running", "Succeeded")
                self._entries.append(Notice("Normal" if good else "Warning", reason, message))

    def _write(self, entries: list[Entry]) -> bool:
        """One write for each object, since the next would be based on a stale read. Another pass follows."""
        new = [
            each for each in entries if (each.kind.name, each.body["metadata"]["name"]) not in self._written
        ]
        self._written.update((each.kind.name, each.body["metadata"]["name"]) for each in new)
        self._entries += new
        return bool(new)

    def _status(self) -> Json:
        """What is known of the last backup outlives its resource."""
        view = self._view
        good = (
            LastBackup(name=each.metadata.name, time=each.status.started_at)
            for each in view.backups
            if each.status.phase == "Succeeded" and each.status.cluster_id == view.identity.id
        )
        latest = max(
            filter(None, (view.cluster.status.last_backup, *good)), key=lambda each: each.time, default=None
        )
        return {"lastBackup": msgspec.to_builtins(latest)} if latest else {}
