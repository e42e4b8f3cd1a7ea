"""Backups, their retention and their deletion, with faults in the operator, the pilots and the store."""

import asyncio

import pytest

from pilotage.api.backup import BACKUP
from pilotage.backup.controller import backups
from pilotage.backup.pilot import tidy_job
from tests.sim.backup.world import MEMBERS, BackupWorld, FalseSuccess, MissingFiles
from tests.sim.kubernetes import faults


async def retention(world):
    world.schedule("* * * * *", 2)
    seen = set()
    await world.until(lambda: seen.update(world.manifests()) or len(seen) == 4)
    await world.until(lambda: [status.get("phase") for status in world.statuses()] == ["Succeeded"] * 2)
    world.suspend()
    await world.settle()
    assert len(world.manifests()) == 2


async def killed_pilot(world):
    world.back_up("one")
    await world.until(lambda: world.stored)
    faults.kill_pilot(world, MEMBERS[0])
    await world.settle()
    assert [(status["phase"], status["attempts"]) for status in world.statuses()] == [("Succeeded", 2)]


async def deletions(world):
    """One is deleted while the next begins, which shares its pieces; another in the middle."""
    world.back_up("old", deletionPolicy="Delete")
    await world.settle()
    world.api.delete(BACKUP, "old")
    await world.until(lambda: not world.manifests())
    world.back_up("new")
    await world.settle()
    before = len(world.stored)
    world.back_up("cut")
    await world.until(lambda: len(world.stored) > before)
    world.api.delete(BACKUP, "cut")
    await world.settle()
    assert [backup["metadata"]["name"] for backup in world.api.all(BACKUP)] == ["new"]


async def outage(world):
    """Nothing piles up, and the last good backup stays however many fail."""
    world.schedule("* * * * *", 1)
    await world.until(lambda: world.statuses("Succeeded"))
    world.store_down, good = True, [*world.manifests()]
    await asyncio.sleep(300)
    assert (len(world.statuses("Succeeded")), [*world.manifests()]) == (1, good)
    world.store_down = False
    await world.until(lambda: good[0] not in [status.get("id") for status in world.statuses()])
    await world.until(lambda: len(world.statuses()) == 4)
    world.suspend()
    await world.settle()


def play(folder, scenario, trouble=lambda world: None, seed=0):
    async def run(world):
        await world.begin()
        trouble(world)
        await scenario(world)

    return BackupWorld(folder, seed).play(run)


@pytest.mark.parametrize("mishap", [None, *faults.WRITE_FAULTS])
@pytest.mark.parametrize("scenario", [retention, killed_pilot, deletions, outage])
def test_a_scenario_ends_well_with_a_mishap_at_every_write(tmp_path, scenario, mishap):
    def trouble(world):
        if mishap:
            faults.at_every_write(world, mishap)

    play(tmp_path, scenario, trouble)


def test_missed_times_are_made_up_for_once(tmp_path):
    async def scenario(world):
        world.schedule("*/5 * * * *", 9)
        world.operator.stop()
        await asyncio.sleep(3600 - world.now % 300 + 10)
        world.operator.start()
        await world.settle()
        assert len(world.statuses()) == 1

    play(tmp_path, scenario)


async def storm(world):
    world.schedule("* * * * *", 2)
    faults.at_random_writes(world)
    faults.slow(world)
    for number in range(25):
        await asyncio.sleep(world.random.uniform(1, 30))
        world.store_down = world.random.random() < 0.15
        if world.soon():
            faults.strike(world)
        elif world.soon():
            world.back_up(f"extra-{number}", deletionPolicy="Delete")
        elif extras := [name for name in world.api.objects[BACKUP] if name.startswith("extra")]:
            world.api.delete(BACKUP, world.random.choice(extras))
    world.store_down = False
    faults.calm(world)
    world.suspend()
    # Leftovers of a schedule's failed backup get one try. The next removal sweeps them up.
    world.back_up("last", deletionPolicy="Delete")
    await world.until(lambda: world.api.get(BACKUP, "last").get("status", {}).get("phase") == "Succeeded")
    world.api.delete(BACKUP, "last")
    await world.settle()


@pytest.mark.parametrize(
    "seed",
    [pytest.param(n, marks=[] if n in (0, 1, 2, 3, 12, 23) else [pytest.mark.long]) for n in range(100)],
)
def test_random_faults_break_no_backup(tmp_path, seed):
    play(tmp_path, storm, seed=seed)


def manifest_first(patch):
    async def keep(repository, backup):
        await repository.bucket.delete(repository.part_key(backup, member) for member in MEMBERS)
        return True

    patch(tidy_job, "_delete_manifest", keep)


def success_needs_a_manifest(patch):
    follow = backups.follow
    patch(backups, "follow", lambda *given: backups.replace(follow(*given), phase="Succeeded"))


def shared_pieces(patch):
    clear = tidy_job._delete_shared_pieces
    patch(tidy_job, "_delete_shared_pieces", lambda repository, kept, known: clear(repository, [], known))


@pytest.mark.parametrize(
    ("remove", "violation"),
    [(manifest_first, MissingFiles), (success_needs_a_manifest, FalseSuccess), (shared_pieces, MissingFiles)],
)
def test_an_invariant_breaks_without(tmp_path, monkeypatch, remove, violation):
    remove(monkeypatch.setattr)
    with pytest.raises(violation):
        play(tmp_path, retention)
