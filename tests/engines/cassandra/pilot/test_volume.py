"""The note on a volume, and which volumes are refused."""

import json
import shutil

import pytest

from pilotage.engines.cassandra.pilot.volume import NOTE, Disk
from pilotage.errors import Refusal


def fill(root):
    (folder := root / "data/system/local-7ad5").mkdir(parents=True)
    (folder / "oa-1-big-Data.db").touch()


@pytest.fixture
def joined(tmp_path):
    disk = Disk(tmp_path, "ours")
    fill(tmp_path)
    disk.note(state="joined", host_id="h")
    return disk


def test_a_volume_keeps_its_note(joined):
    assert Disk(joined.root, "ours").volume == joined.volume
    assert json.loads((joined.root / NOTE).read_text())["format"] == 1


def test_a_volume_whose_data_was_wiped_is_another_volume(joined):
    shutil.rmtree(joined.root / "data")
    volume = Disk(joined.root, "ours").volume
    assert (volume.state, volume.host_id, volume.id == joined.volume.id) == ("new", "", False)


def test_the_volume_of_another_cluster_is_refused(joined):
    with pytest.raises(Refusal, match="belongs to the cluster ours"):
        Disk(joined.root, "theirs")


@pytest.mark.parametrize(
    ("content", "cause"), [(None, "to say whose"), ("{", "damaged"), ('{"format":2}', "newer Pilotage")]
)
def test_data_with_no_readable_note_is_refused(tmp_path, content, cause):
    fill(tmp_path)
    if content:
        (tmp_path / NOTE).write_text(content)
    with pytest.raises(Refusal, match=cause):
        Disk(tmp_path, "ours")


def test_only_our_own_snapshots_are_found(joined):
    for tag in ("pilotage-upgrade-7", "nightly", "pilotage-mine"):
        (joined.root / "data/app/t-1/snapshots" / tag).mkdir(parents=True)
    assert joined.snapshots() == {"pilotage-upgrade-7"}
    (joined.root / "data/app/t-1/snapshots/pilotage-backup-1").mkdir()
    joined.clear_backups()
    assert {path.name for path in joined.snapshot("*")} == {"pilotage-upgrade-7", "nightly", "pilotage-mine"}


def test_restored_files_count_only_while_they_are_there(tmp_path):
    disk = Disk(tmp_path, "ours")
    disk.empty()
    disk.note_restored("old-0", ("-7",))
    again = Disk(tmp_path, "ours")
    assert (again.volume.share, again.tokens) == ("old-0", ("-7",))
    disk.data.rmdir()
    wiped = Disk(tmp_path, "ours")
    assert (wiped.volume.share, wiped.tokens) == ("", ())
