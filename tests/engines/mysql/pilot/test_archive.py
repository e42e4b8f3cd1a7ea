"""The way through an archive, and cutting its segments from a binlog that MySQL wrote."""

import time
from pathlib import Path

import pytest

from pilotage.api.restore import BackupPart, Manifest, RepositoryPath
from pilotage.backup.repository.pieces import File
from pilotage.backup.repository.repository import Repository
from pilotage.engines.mysql.gtid import GtidSet
from pilotage.engines.mysql.pilot.backup import archive
from pilotage.engines.mysql.pilot.backup.archive import Archive, Head, Name, Segment
from pilotage.engines.mysql.pilot.binlog import reader, segments
from pilotage.errors import Refusal
from tests.backup.repository.conftest import bucket
from tests.engines.mysql.pilot.test_binlog import A, B

__all__ = ["bucket"]
CLOSED = Path(__file__).with_name("closed.binlog")
SHOP, SECOND = RepositoryPath("ns", "MySQLCluster", "shop", "id"), 1_000_000


def gtids(a="", b=""):
    return GtidSet.parse(",".join(f"{uuid}:{part}" for uuid, part in ((A, a), (B, b)) if part))


def read(path):
    with reader.opened(path) as file:
        return list(file.transactions())


def test_commit_times_are_read_from_plain_and_tagged_events():
    moments = [transaction.time for transaction in read(CLOSED)]
    assert 1.7e15 < min(moments) < max(moments) < time.time() * SECOND + 1e15


def test_a_segment_ends_before_the_first_transaction_that_is_not_acknowledged(tmp_path):
    cut = segments.acknowledged(segments.Cursor(CLOSED), tmp_path / "a", gtids("1"), gtids("1-3:beat:1"))
    assert (cut.gtids, cut.stopped) == (gtids("2-3"), True)
    assert [transaction.gtid for transaction in read(tmp_path / "a")] == [gtids("2"), gtids("3")]
    assert (cut.last, cut.until) == tuple(transaction.time for transaction in read(CLOSED)[2:4])
    rest = segments.acknowledged(cut.cursor, tmp_path / "b", gtids("1-3"), gtids("1-3", "epoch:300"))
    assert rest.gtids == gtids(b="epoch:300")


def test_a_replay_ends_with_the_last_transaction_of_the_moment(tmp_path):
    moment = read(CLOSED)[1].time
    assert segments.up_to(CLOSED, tmp_path / "a", gtids(), gtids("1-9"), moment) == (gtids("1-2"), True)
    assert segments.up_to(CLOSED, tmp_path / "a", gtids(), gtids("1-9"), moment - 1) == (gtids("1"), True)


def backup(name, held, second):
    point = {"before": str(held), "after": str(held), "time": second * SECOND}
    share = BackupPart(member="m", sha256="", details=point)
    return Manifest(id=name, name=name, lineage=SHOP, version="", started="", finished="", shares=(share,))


async def archived(bucket, *steps):
    """Each step is what came before, what it adds, and the second of its last commit."""
    binlog_archive = Archive(Repository(bucket, SHOP))
    for previous, new, second in steps:
        name = Name((previous | new).count(), second * SECOND)
        await bucket.put(f"{binlog_archive.folder(name)}/piece", b"")
        await binlog_archive.add(
            name, Segment(previous=str(previous), gtids=str(new), file=File(path="b", size=0))
        )
    await binlog_archive.move_head(Head(gtids=str(previous | new), until=100 * SECOND))
    return binlog_archive


HISTORY = (
    (gtids(), gtids("1-10"), 10),
    (gtids("1-10"), gtids("11-20"), 20),
    (gtids("1-20"), gtids("21-30"), 30),
)
BACKUPS = [backup("late", gtids("1-22"), 22), backup("early", gtids("1-5"), 5)]


async def route(binlog_archive, held, second):
    return [name.until // SECOND for name, _ in (await binlog_archive.route(held, second * SECOND)).segments]


async def test_the_latest_backup_before_the_moment_is_chosen(bucket):
    binlog_archive = await archived(bucket, *HISTORY)
    assert [(await binlog_archive.choose(BACKUPS, second * SECOND)).id for second in (5, 21, 22, 100)] == [
        "early",
        "early",
        "late",
        "late",
    ]
    assert (
        await route(binlog_archive, gtids("1-5"), 15),
        await route(binlog_archive, gtids("1-22"), 100),
    ) == ([10, 20], [30])


@pytest.mark.parametrize(
    ("second", "cause"), [(4, "from 1970-01-01T00:00:05Z to"), (101, "after the window")]
)
async def test_a_moment_outside_the_window_is_refused(bucket, second, cause):
    with pytest.raises(Refusal, match=cause):
        await (await archived(bucket, *HISTORY)).choose(BACKUPS, second * SECOND)


@pytest.mark.parametrize("lost", range(3))
async def test_a_missing_segment_is_a_gap_wherever_it_is(bucket, lost):
    binlog_archive = await archived(bucket, *HISTORY)
    await bucket.delete([f"{SHOP.path}/binlogs/index/{(await binlog_archive.names())[lost]}.json"])
    with pytest.raises(Refusal, match="has a gap"):
        await route(binlog_archive, gtids("1-5"), 50)


async def test_what_a_forced_recovery_gave_up_is_restored_only_for_its_own_time(bucket):
    binlog_archive = await archived(bucket, *HISTORY, (gtids("1-20"), gtids(b="1-40"), 60))
    assert (await route(binlog_archive, gtids("1-5"), 25), await route(binlog_archive, gtids("1-5"), 70)) == (
        [10, 20, 30],
        [10, 20, 60],
    )
    assert (await binlog_archive.choose(BACKUPS, 70 * SECOND)).id == "early"


async def test_only_what_lies_before_every_backup_is_pruned(bucket):
    binlog_archive = await archived(bucket, *HISTORY)
    for kept, left in (([], 3), (BACKUPS, 3), (BACKUPS[:1], 1)):
        await binlog_archive.prune(kept)
        assert len(await binlog_archive.names()) == left
    assert await route(binlog_archive, gtids("1-22"), 100) == [30]


def test_the_window_begins_at_the_first_backup_after_the_last_gap():
    starts = [
        archive.earliest(
            Head(gtids=str(gtids("1-30")), missing=str(gtids(gap)), until=100 * SECOND), BACKUPS
        )[-3:]
        for gap in ("1-2", "1-2:7", "25")
    ]
    assert starts == ["05Z", "22Z", ""]


def test_the_binlogs_of_a_clone_do_not_reach_back_past_what_it_cloned(tmp_path):
    (first := tmp_path / "binlog.000001").write_bytes(reader.preamble(None))
    assert segments.first_needed([first], gtids("1-5"), gtids("1-3")) is None
    assert segments.first_needed([first], gtids("1-5:beat:1-9"), gtids("1-5")) == first
