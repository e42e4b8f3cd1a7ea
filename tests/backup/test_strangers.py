"""A claim that also holds files and folders that are not Pilotage's."""

import errno
import os
from pathlib import Path

import pytest

from pilotage.backup.listing import listing
from pilotage.backup.repository.repository import repositories
from pilotage.errors import Refusal
from tests.backup.test_repositories import OLD, SHOP, choose, take


@pytest.fixture
def closed(monkeypatch):
    """The folders that cannot be read. A mode would not stop root."""
    folders, iterdir = set(), Path.iterdir

    def guarded(path):
        if folders & {Path(path), *Path(path).parents}:
            raise OSError(errno.EACCES, os.strerror(errno.EACCES), str(path))
        return iterdir(path)

    monkeypatch.setattr(Path, "iterdir", guarded)
    return folders


async def test_strangers_at_every_level_hide_no_backup(bucket, closed):
    await take(bucket, OLD)
    before = await bucket.files("ns")
    for folder in [bucket.folder, *filter(Path.is_dir, bucket.folder.rglob("*"))]:
        for name in ("lost+found", ".snapshot", "#recycle", "\udcff"):
            (folder / name).mkdir()
            closed.add(folder / name)
        (folder / "loop").symlink_to("loop")
    assert await bucket.files("ns") == before
    for folder in (bucket.folder / SHOP.path / "backups" / OLD).parents[:6]:
        (folder / "readme").write_text("Ours")
        (folder / "photos/2030/01/31").mkdir(parents=True)
    closed.add(bucket.folder / "ns/photos")
    found = await listing(bucket)
    assert [backup.id for backup in found.backups] == [OLD] and not found.unreadable
    assert await choose(bucket) == OLD


async def test_a_folder_that_may_hold_backups_is_never_passed_over_in_silence(bucket, closed):
    await take(bucket, OLD)
    (bucket.folder / "private").mkdir()
    closed.add(bucket.folder / "private")
    found = await listing(bucket)
    assert len(found.backups) == 1 and "private" in found.unreadable[0]
    for request in (repositories(bucket), listing(bucket, "", "private")):
        with pytest.raises(Refusal, match=r"may not use a file or folder.*private"):
            await request
    closed.add(bucket.folder / SHOP.path)
    with pytest.raises(Refusal, match="may not use a file or folder"):
        await choose(bucket)
