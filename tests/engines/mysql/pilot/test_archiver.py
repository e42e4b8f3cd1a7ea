"""A primary whose binlogs do not reach back to the archive, with real files and a folder as the store."""

from types import SimpleNamespace

import pytest

from pilotage.backup.repository.repository import Repository
from pilotage.engines.mysql.operator import backup
from pilotage.engines.mysql.pilot.backup import archiver
from pilotage.engines.mysql.pilot.backup.archive import Archive, Head
from pilotage.engines.mysql.pilot.binlog import reader
from pilotage.engines.mysql.pilot.observation import Observation
from tests.backup.repository.conftest import bucket
from tests.engines.mysql.pilot.test_archive import SECOND, SHOP, gtids

__all__ = ["bucket"]
HEAD = Head(epoch=1, gtids=str(gtids("1-3")), until=100 * SECOND)


class Cloned(Observation):
    """A primary that got the transactions 1-5 by a clone, and has one other member."""

    acknowledged = gtids("1-5")

    def __init__(self, peers):
        super().__init__()
        self.facts = SimpleNamespace(
            me="a",
            leading=True,
            primary=None,
            peers=peers,
            orders=SimpleNamespace(members=("a", "b")),
            record=SimpleNamespace(epoch=1),
            server=SimpleNamespace(purged=gtids("1-5")),
        )


@pytest.mark.parametrize(
    ("peers", "rounds"),
    [
        ({"b": SimpleNamespace(link=1)}, archiver.GAP_ROUNDS),
        ({"b": SimpleNamespace(link=0)}, archiver.GAP_ROUNDS_REPLICA_AWAY),
        ({}, archiver.GAP_ROUNDS_REPLICA_AWAY),
    ],
)
async def test_a_gap_is_recorded_only_after_the_replicas_have_had_their_time(
    bucket, tmp_path, monkeypatch, peers, rounds
):
    async def repository(_):
        return Repository(bucket, SHOP)

    monkeypatch.setattr(archiver, "SCRATCH", tmp_path / "scratch")
    monkeypatch.setattr(archiver, "MAX_SECONDS_BEHIND", float("inf"))
    (tmp_path / "binlog.000001").write_bytes(reader.preamble(None))
    (tmp_path / "binlog.index").write_text("./binlog.000001\n")
    stored = Archive(await repository(None))
    await stored.move_head(HEAD)
    primary = archiver.Archiver(SimpleNamespace(repository=repository), Cloned(peers), tmp_path)
    order = SimpleNamespace(place=None, purges=False)
    for _ in range(rounds - 1):
        await primary._try_round(order, None)
    assert "Waiting for a replica to supply them" in primary.report.problem
    assert await stored.head() == HEAD

    await primary._try_round(order, None)
    head = await stored.head()
    assert (head.gtids, head.missing) == (str(gtids("1-5")), str(gtids("4-5")))
    monkeypatch.setattr(backup, "order", lambda _: order)
    archiving, why = backup.condition(None, primary.report)
    assert (archiving, why.reason) == (False, "ArchiveBroken")
    assert "follow 1970-01-01T00:01:40Z" in why.message
