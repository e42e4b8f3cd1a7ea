import asyncio
import os
import threading
from pathlib import Path

import pytest

from pilotage.engines.mysql.orders import Rescue
from pilotage.engines.mysql.pilot.volume import Volume
from pilotage.engines.mysql.protocol.facts import Notes
from pilotage.errors import Refusal
from tests.engines.mysql import test_record

# As volumes in the field hold it. Never edit this sample: add another.
FORMAT_1 = (
    '{"format":1,"cluster_id":"id","intact":true,"boot":"boot-1","led":true,"seen":' + test_record.FORMAT_1
) + ',"repaired_by":"rewind","rescue":{"file":"diverged/1","count":2,"gtids":"u:4-5"}}'


def fill(folder, text):
    folder.mkdir()
    (folder / "mysql.ibd").write_text(text)


@pytest.fixture
def root(tmp_path):
    fill(tmp_path / "data", "old")
    (tmp_path / "pilot.json").write_text(FORMAT_1)
    return tmp_path


def test_format_1_is_read_and_a_restart_in_the_same_boot_forgets_nothing(root):
    assert Volume(root, "id", "boot-1", "pod").notes == Notes(
        format=1,
        cluster_id="id",
        intact=True,
        boot="boot-1",
        led=True,
        seen=test_record.RECORD,
        repaired_by="rewind",
        rescue=Rescue(file="diverged/1", count=2, gtids="u:4-5"),
        pod="pod",
        starts=1,
    )


def test_a_reboot_after_unsynced_acknowledgements_ends_intact_for_good(root):
    notes = Volume(root, "id", "boot-2", "pod").notes
    assert (notes.intact, notes.led, notes.seen) == (False, True, test_record.RECORD)
    assert not Volume(root, "id", "boot-1", "pod").notes.intact


async def test_a_reboot_after_a_clean_stop_does_not(root):
    await Volume(root, "id", "boot-1", "pod").note(boot="")
    assert Volume(root, "id", "boot-2", "pod").notes.intact


async def test_a_volume_passes_to_another_pod_intact_only_by_an_orderly_stop(root):
    await Volume(root, "id", "boot-1", "first").note(pod="")
    assert Volume(root, "id", "boot-1", "second", reported_starts=1).notes.intact
    assert Volume(root, "id", "boot-1", "second", reported_starts=2).notes.intact
    notes = Volume(root, "id", "boot-1", "third", reported_starts=2).notes
    assert (notes.intact, notes.moved) == (False, True)


async def test_a_snapshot_from_between_two_pods_is_not_intact(root):
    await Volume(root, "id", "boot-1", "first").note(pod="", boot="")
    snapshot = (root / "pilot.json").read_text()
    reported = Volume(root, "id", "boot-1", "second").notes.starts
    (root / "pilot.json").write_text(snapshot)
    notes = Volume(root, "id", "boot-1", "third", reported).notes
    assert (notes.intact, notes.moved, notes.starts) == (False, True, reported + 1)


async def test_old_data_can_be_kept_beside_a_clone(root):
    volume = Volume(root, "id", "boot-1", "pod")
    fill(volume.draft, "new")
    await volume.adopt_draft(volume.rescued / "data-1", intact=False)
    Volume(root, "id", "boot-1", "pod")
    assert [(root / folder / "mysql.ibd").read_text() for folder in ("data", "diverged/data-1")] == [
        "new",
        "old",
    ]


@pytest.mark.parametrize("lost", ["pilot.json", "data/mysql.ibd"])
def test_data_without_notes_and_notes_without_data_are_not_intact(root, lost):
    (root / lost).unlink()
    assert not Volume(root, "id", "boot-1", "pod").notes.intact


@pytest.mark.parametrize(("renames", "kept"), [(0, "old"), (1, "new"), (2, "new")])
async def test_a_crash_while_adopting_a_clone_leaves_one_whole_copy(root, monkeypatch, renames, kept):
    volume, rename, done = Volume(root, "id", "boot-1", "pod"), Path.rename, []
    fill(volume.draft, "new")

    def crashing(source, target):
        if len(done) < renames:
            done.append(rename(source, target))
        if len(done) == renames:
            raise InterruptedError

    with monkeypatch.context() as patch, pytest.raises(InterruptedError):
        patch.setattr(Path, "rename", crashing)
        await volume.adopt_draft(intact=False)
    assert not Volume(root, "id", "boot-1", "pod").notes.intact
    assert (root / "data/mysql.ibd").read_text() == kept
    assert sorted(path.name for path in root.iterdir()) == ["data", "pilot.json"]


async def test_a_draft_that_was_never_finished_is_not_adopted(root):
    volume = Volume(root, "id", "boot-1", "pod")
    await volume.erase()
    fill(volume.draft, "half")
    assert not Volume(root, "id", "boot-1", "pod").has_data


async def test_a_note_that_could_not_be_written_does_not_show(root):
    volume = Volume(root, "id", "boot-1", "pod")
    (root / "pilot.json.draft").mkdir()
    with pytest.raises(IsADirectoryError):
        await volume.note(led=False)
    assert volume.notes.led


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (FORMAT_1.replace('"id"', '"other"'), "another cluster, other"),
        (FORMAT_1.replace('"format":1', '"format":2', 1), "newer Pilotage"),
        (FORMAT_1[:30], "is damaged"),
    ],
    ids=["another cluster", "later format", "damaged"],
)
def test_a_volume_that_is_not_understood_is_refused_untouched(root, text, cause):
    (root / "pilot.json").write_text(text)
    fill(root / "data.new", "theirs")
    with pytest.raises(Refusal, match=cause):
        Volume(root, "id", "boot-2", "pod")
    assert (root / "pilot.json").read_text() == text
    assert (root / "data.new/mysql.ibd").exists()


async def test_no_file_is_changed_on_the_loop_that_runs_the_elections(root, monkeypatch):
    volume, threads = Volume(root, "id", "boot-1", "pod"), {}
    fill(volume.draft, "new")

    def spy(name, function):
        def call(*arguments, **options):
            threads.setdefault(threading.current_thread(), set()).add(name)
            return function(*arguments, **options)

        return call

    for name in ("rename", "fsync", "unlink", "mkdir", "scandir"):
        monkeypatch.setattr(os, name, spy(name, getattr(os, name)))
    await volume.adopt_draft(root / "diverged/old")
    await volume.sync_relay_logs()
    await volume.drop_uuid()
    await volume.erase()
    assert threads and threading.current_thread() not in threads


async def test_a_cancellation_waits_until_the_new_data_is_in_place(root, monkeypatch):
    volume, moving, go_on = Volume(root, "id", "boot-1", "pod"), threading.Event(), threading.Event()
    fill(volume.draft, "new")
    rename = Path.rename

    def slowly(path, target):
        if path == volume.draft:
            moving.set()
            go_on.wait(10)
        return rename(path, target)

    monkeypatch.setattr(Path, "rename", slowly)
    task = asyncio.create_task(volume.adopt_draft())
    await asyncio.to_thread(moving.wait, 10)
    task.cancel()
    assert not (await asyncio.wait([task], timeout=0.05))[0]
    go_on.set()
    await asyncio.wait([task])
    assert (volume.data / "mysql.ibd").read_text() == "new"
