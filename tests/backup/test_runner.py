"""The real BackupRunner, with a folder as the store's claim."""

import asyncio
import threading
from datetime import timedelta
from types import SimpleNamespace

import pytest

from pilotage.api.cluster import TimedFromBackup
from pilotage.api.restore import Place, Restore
from pilotage.backup.orders import Choose
from pilotage.backup.pilot.driver import BackupDriver, Interrupted
from pilotage.backup.pilot.runner import BackupRunner
from pilotage.backup.repository import bucket as buckets
from pilotage.errors import Refusal
from tests.backup.test_repositories import OLD, SHOP, take, tidy


def new_runner():
    environment = SimpleNamespace(pod="copy-0", namespace="ns", cluster="copy", cluster_id="id2")
    context = SimpleNamespace(kube=None, environment=environment, leaving_since=None)
    return BackupRunner(context, "copy", BackupDriver())


async def test_a_restore_that_succeeds_reports_nothing_of_the_attempt_that_was_interrupted(bucket):
    runner, place = new_runner(), Place(bucket.spec, SHOP)
    restore = Restore(owner="", wanted=TimedFromBackup(), place=place, chosen=await take(bucket, OLD))
    with pytest.raises(Refusal, match="It stopped"):
        async with runner.restoring(restore):
            raise Interrupted("It stopped.")
    outcome = runner._report.restore
    assert (outcome.ended, outcome.failure, outcome.passing) == (True, "It stopped.", True)
    async with runner.restoring(restore):
        pass
    outcome = runner._report.restore
    assert (outcome.ended, outcome.failure, outcome.passing) == (True, "", False)


async def holding(runner, bucket):
    """Return the task of a Choose job, once it holds the backup."""
    restore = Restore(owner="", wanted=TimedFromBackup())
    place = Place(bucket.spec, SHOP)
    order = Choose(id="1", members={}, place=place, restore=restore, kind=SHOP.kind, version="8.4.2")
    task = asyncio.create_task(runner._choose(order))
    while not runner._report.choose.ended and not task.done():
        await asyncio.sleep(0.001)
    assert runner._report.choose.manifest.id == OLD
    return task


async def test_a_pilot_that_stops_gives_up_its_own_hold_and_not_that_of_its_successor(bucket):
    await take(bucket, OLD)
    runners = new_runner(), new_runner()
    tasks = [await holding(runner, bucket) for runner in runners]
    spared = []
    for runner, task in zip(runners, tasks, strict=True):
        runner._context.leaving_since = 1.0
        task.cancel()
        await asyncio.wait([task])
        spared.append(await tidy(bucket, drop=(OLD,)))
    assert spared == [{OLD: "it is being restored"}, {}]


async def test_a_claim_that_hangs_while_it_is_opened_is_given_up(bucket, monkeypatch):
    thawed, pilots_thread = threading.Event(), threading.current_thread()

    def hang(*_):
        assert threading.current_thread() is not pilots_thread
        thawed.wait(30)

    monkeypatch.setattr(buckets, "TIMEOUT", timedelta(milliseconds=50))
    monkeypatch.setattr(buckets.Bucket, "__init__", hang)
    try:
        with pytest.raises(Refusal, match="it does not answer"):
            await new_runner().bucket(bucket.spec)
    finally:
        thawed.set()
