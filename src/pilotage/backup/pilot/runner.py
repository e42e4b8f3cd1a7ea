"""Runs backup jobs in a pilot, for any engine. Nothing that goes wrong here touches the server."""

import asyncio
import contextlib
import logging
from collections.abc import AsyncIterator, Awaitable, Callable
from pathlib import Path
from secrets import token_hex
from typing import Any

import msgspec
from msgspec.structs import replace

from pilotage.api.backup import StoreSpec
from pilotage.api.pod import STORES
from pilotage.api.restore import Manifest, Place, Restore
from pilotage.api.schema import Json, as_json
from pilotage.backup import orders
from pilotage.backup.orders import BackupJob, BackupJobs, Choose, Outcome, Report, Take, Tidy
from pilotage.backup.pilot import choose_job, take_job, tidy_job
from pilotage.backup.pilot.driver import BackupDriver, BackupUpload, Interrupted, RestoreSource
from pilotage.backup.repository import documents, threads
from pilotage.backup.repository.bucket import Bucket, with_claim_timeout
from pilotage.backup.repository.pieces import Progress
from pilotage.backup.repository.repository import HOLD, Repository
from pilotage.errors import Refusal
from pilotage.kube import cache, kinds, secrets
from pilotage.kube.client import ApiError
from pilotage.pilot.run import PilotContext
from pilotage.pilot.wakeup import Wakeup

log = logging.getLogger(__name__)

RETRY = 10.0
PROGRESS_EVERY = 2.0


class BackupRunner:
    """Watches the ConfigMap `BASE-backup`, runs this member's jobs, and reports how they go.

    Run it beside the engine's own loop. `base` is the name that the cluster's objects begin with. A `slot` is
    a kind of job, named as its field of the Report.
    """

    def __init__(self, context: PilotContext, base: str, driver: BackupDriver) -> None:
        self._context = context
        self._driver = driver
        self._wakeup = Wakeup()
        self._me = context.environment.pod
        self._name = f"{base}-backup"
        self._cache = cache.single_object(
            context.kube,
            kinds.CONFIG_MAP,
            context.environment.namespace,
            self._name,
            _decode,
            self._wakeup.notify,
        )
        claims = tuple(mount.name for mount in Path(STORES).glob("*"))
        self._report = Report(run=token_hex(6), claims=claims, format=documents.FORMAT)
        self._running: dict[str, tuple[str, asyncio.Task[None]]] = {}
        self._progress: dict[str, Progress] = {}

    async def run(self) -> None:
        """Start and cancel jobs as the ConfigMap changes, until cancelled."""
        async with asyncio.TaskGroup() as group:
            group.create_task(self._cache.run())
            while True:
                jobs = self._cache.group().get(self._name, BackupJobs())
                await self._sync_job(group, "tidy", jobs.tidy, self._tidy)
                await self._sync_job(group, "take", jobs.take, self._take)
                await self._sync_job(group, "choose", jobs.choose, self._choose)
                for slot, progress in self._progress.items():
                    self._update_outcome(slot, done=progress.done, total=progress.total)
                self._context.resource.report_backup(as_json(self._report))
                await self._wakeup.wait(PROGRESS_EVERY if self._progress else None)

    async def bucket(self, store: StoreSpec) -> Bucket:
        """Open a backup store, with the credentials and keys that its Secrets have now."""
        credentials = await self._secret(store, store.credentials_secret)
        identities = await self._secret(store, store.encryption_secret)
        if store.claim:
            return await with_claim_timeout(store, threads.on_claim(Bucket, store, {}, identities))
        return await threads.run(Bucket, store, credentials, identities)

    async def _secret(self, store: StoreSpec, name: str) -> dict[str, bytes]:
        if not name:
            return {}
        for tries_left in reversed(range(10)):  # The right to read it may be a moment behind the job.
            try:
                found = await self._context.kube.get(kinds.SECRET, self._context.environment.namespace, name)
                break
            except ApiError as error:
                if not tries_left:
                    raise Interrupted(f"The Secret {name} cannot be read: {error}.") from None
                await asyncio.sleep(1)
        if not found:
            raise Refusal(store.lacks(name))
        return secrets.values(found)

    async def repository(self, place: Place) -> Repository:
        return Repository(await self.bucket(place.store), place.lineage)

    @contextlib.asynccontextmanager
    async def restoring(self, restore: Restore) -> AsyncIterator[RestoreSource]:
        """Yield the chosen backup of a restore, and report the progress of the block.

        Any failure in the block is reported, and raised as a Refusal.
        """
        assert restore.place and restore.chosen
        last = self._report.restore.failure  # It stands while the next try runs.
        self._update_outcome("restore", id=restore.chosen.id, ended=False, failure=last)
        async with self._reporting("restore", suppress_failure=False) as progress:
            repository = await self.repository(Place(restore.place.store, restore.chosen.lineage))
            yield RestoreSource(repository, restore.chosen, progress)

    async def _sync_job(
        self,
        group: asyncio.TaskGroup,
        slot: str,
        job: BackupJob | None,
        work: Callable[[Any], Awaitable[None]],
    ) -> None:
        """Cancel the slot's task if its job was withdrawn, and start one if this pilot has a new job."""
        wanted = job.id if job and job.members.get(self._me) == self._report.run else ""
        if (running := self._running.get(slot)) and running[0] != wanted:
            self._running.pop(slot)[1].cancel()
            await asyncio.wait([running[1]])
            self._report = replace(self._report, **{slot: Outcome()})
        if wanted and slot not in self._running:
            log.info("Beginning the job %s %s", slot, wanted)
            self._update_outcome(slot, id=wanted)
            self._running[slot] = wanted, group.create_task(_call(work, job))

    async def _take(self, order: Take) -> None:
        async with self._reporting("take") as progress:
            job = BackupUpload(await self.repository(order.place), order, self._me, progress)
            if manifest := await take_job.take(self._driver, job):
                self._update_outcome("take", manifest=replace(manifest, spec={}))

    async def _tidy(self, order: Tidy) -> None:
        self._update_outcome("tidy", spared=(*order.drop, *order.expire))
        async with self._reporting("tidy"):
            spared = await tidy_job.tidy(self._driver, await self.repository(order.place), order)
            self._update_outcome("tidy", spared=tuple(spared))
            if spared:
                raise Refusal(f"It is kept, since {', or '.join(sorted({*spared.values()}))}.")

    async def _choose(self, order: Choose) -> None:
        """Choose the backup to restore, and renew a hold on it until the job is cancelled."""
        chosen = order.restore.chosen
        hold = None
        try:
            while True:
                async with self._reporting("choose"):
                    bucket = await self.bucket(order.place.store)
                    found = chosen or await choose_job.choose(self._driver, bucket, order)
                    if not found:
                        return
                    hold = await self._hold(bucket, found)
                    if not await Repository(bucket, found.lineage).manifest(found.id):
                        raise Refusal(f"The backup {found.id} has been deleted from the store.")
                    chosen = replace(found, spec={})
                    self._update_outcome("choose", manifest=chosen)
                await asyncio.sleep(RETRY if self._report.choose.failure else HOLD.total_seconds() / 6)
        finally:
            if hold:
                with contextlib.suppress(Refusal):  # Then it lapses.
                    await hold[0].delete([hold[1]])

    async def _hold(self, bucket: Bucket, manifest: Manifest) -> tuple[Bucket, str] | None:
        """Write a hold, which keeps the backup from being deleted. Return where it is, if it was written."""
        if bucket.spec.read_only:
            return None
        key = Repository(bucket, manifest.lineage).hold_key(manifest.id, f"{self._me}-{self._report.run}")
        try:
            await bucket.put(key, self._context.environment.cluster.encode())
        except Refusal as refusal:  # A store that is full, or keys that only read, must not stop a restore.
            log.warning("Cannot keep %s from expiring: %s", manifest.id, refusal)
            return None
        return bucket, key

    @contextlib.asynccontextmanager
    async def _reporting(self, slot: str, suppress_failure: bool = True) -> AsyncIterator[Progress]:
        """Report the progress of the block, and its success or failure, as the slot's outcome."""
        progress = self._progress[slot] = Progress()
        self._wakeup.notify()
        try:
            yield progress
        except Exception as error:
            known = isinstance(error, Refusal | OSError)
            failure = (
                str(error) if known else f"The pilot failed with {type(error).__name__}; see the pod's log."
            )
            log.warning("The job %s failed: %s", slot, failure, exc_info=not known)
            self._update_outcome(
                slot, ended=True, failure=failure[:1000], passing=isinstance(error, Interrupted)
            )
            if not suppress_failure:
                raise Refusal(failure) from None
        else:
            self._update_outcome(
                slot, ended=True, failure="", passing=False, done=progress.done, total=progress.total
            )
        finally:
            del self._progress[slot]
            self._wakeup.notify()

    def _update_outcome(self, slot: str, **changes: Any) -> None:
        self._report = replace(self._report, **{slot: replace(getattr(self._report, slot), **changes)})


async def _call(work: Callable[[Any], Awaitable[None]], job: BackupJob | None) -> None:
    await work(job)


def _decode(body: Json) -> BackupJobs:
    return msgspec.json.decode(body["data"][orders.KEY], type=BackupJobs)
