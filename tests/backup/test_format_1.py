"""`format-1.zip` is a store that release 0.1.0 wrote: one MySQL backup, and its binlog archive. Never change it.

The table shop.t has the row 1 in the backup, 2 from before MOMENT, and 3 from after it.
"""

import zipfile
from pathlib import Path

from pilotage.api import times
from pilotage.backup.listing import listing
from pilotage.backup.pilot.driver import RestoreSource
from pilotage.backup.repository import pieces
from pilotage.backup.repository.repository import Repository
from pilotage.engines.mysql.gtid import GtidSet
from pilotage.engines.mysql.pilot.backup import archive
from pilotage.engines.mysql.pilot.binlog import segments

STORE, MOMENT = Path(__file__).with_name("format-1.zip"), "2026-12-25T15:43:04Z"


def unpack(folder):
    with zipfile.ZipFile(STORE) as file:
        file.extractall(folder)


async def test_it_opens_whole(bucket, tmp_path):
    unpack(bucket.folder)
    [manifest] = (await listing(bucket, "first")).backups
    assert (manifest.name, manifest.version, manifest.spec["replicas"]) == ("first", "8.4.2", 1)
    source = RestoreSource(Repository(bucket, manifest.lineage), manifest, pieces.Progress())
    await source.fetch(await source.part(manifest.shares[0]), tmp_path / "data")
    assert (source.progress.done, (tmp_path / "data/shop/t.ibd").exists()) == (manifest.size, True)

    store, time = archive.Archive(source.repository), archive.micros(times.parse(MOMENT))
    held = start = GtidSet.parse(archive.point(await store.choose([manifest], time)).after)
    route = await store.route(held, time)
    for name, segment in route.segments:
        await pieces.download(
            bucket, store.folder(name), [segment.file], tmp_path / str(name), source.progress
        )
        held |= segments.up_to(
            tmp_path / str(name) / "binlog", tmp_path / "relay", held, route.history, time
        )[0]
    assert ((held - start).count(), (route.history - held).count()) == (1, 1)
