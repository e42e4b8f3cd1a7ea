"""The real BackupRunner, with a folder as the store's claim."""

from types import SimpleNamespace

import pytest

from pilotage.api.cluster import TimedFromBackup
from pilotage.api.restore import Place, Restore
from pilotage.backup.pilot.driver import BackupDriver, Interrupted
from pilotage.backup.pilot.runner import BackupRunner
from pilotage.errors import Refusal
from tests.backup.test_repositories import OLD, SHOP, take


def new_runner():
    environment = SimpleNamespace(pod="copy-0", namespace="ns", cluster="copy")
    return BackupRunner(SimpleNamespace(kube=None, environment=environment), "copy", BackupDriver())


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
