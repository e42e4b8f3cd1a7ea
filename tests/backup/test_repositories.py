"""Choosing and deleting backups, in a real folder."""

import os

import pytest

from pilotage.api.cluster import TimedFromBackup
from pilotage.api.restore import Place, RepositoryPath, Restore
from pilotage.backup.listing import listing
from pilotage.backup.orders import Choose, Take, Tidy
from pilotage.backup.pilot import choose_job, take_job, tidy_job
from pilotage.backup.pilot.driver import BackupDriver, BackupUpload, PartInfo
from pilotage.backup.repository.pieces import Progress
from pilotage.backup.repository.repository import Repository
from pilotage.errors import Refusal

SHOP = RepositoryPath("ns", "MySQLCluster", "shop", "id1")
OLD, NEW = "20300101T000000Z-old", "20300102T000000Z-new"
SPEC = {"replicas": 3}


class OneFile(BackupDriver):
    async def take(self, job):
        (source := job.repository.bucket.folder.with_name("source")).write_text(job.order.id)
        await job.put({"file": source}, shared=True)
        return PartInfo("8.4.2")


async def take(bucket, backup, lineage=SHOP, members=("a",), driver=OneFile):
    place = Place(bucket.spec, lineage)
    order = Take(
        id=backup, members=dict.fromkeys(members, ""), place=place, name=backup[17:], started="", spec=SPEC
    )
    return await take_job.take(driver(), BackupUpload(Repository(bucket, lineage), order, "a", Progress()))


async def choose(bucket, backup="", cluster_id="", kind="MySQLCluster", version="8.4.2", or_create=False):
    restore = Restore(owner="", wanted=TimedFromBackup(or_create=or_create), backup=backup)
    place = Place(bucket.spec, RepositoryPath("ns", kind, "shop", cluster_id))
    order = Choose(id="", members={}, place=place, restore=restore, kind=kind, version=version)
    found = await choose_job.choose(BackupDriver(), bucket, order)
    return found and found.id


async def tidy(bucket, at="20310101T000000Z", **what):
    order = Tidy(id=at, members={}, place=Place(bucket.spec, SHOP), **what)
    return await tidy_job.tidy(BackupDriver(), Repository(bucket, SHOP), order)


async def listed(bucket):
    return [manifest.id for manifest in (await listing(bucket)).backups]


@pytest.fixture
async def two(bucket):
    for backup in (OLD, NEW):
        await take(bucket, backup)
    return bucket


async def test_a_backup_does_not_exist_until_every_member_has_its_part_in(bucket):
    assert await take(bucket, OLD, members=("a", "b")) is None
    assert await listed(bucket) == []
    with pytest.raises(Refusal, match="has no backup of ns/shop"):
        await choose(bucket)


async def test_a_backup_is_chosen_by_id_by_name_or_as_the_latest(two):
    assert [await choose(two, wanted) for wanted in (OLD, "old", "")] == [OLD, OLD, NEW]


@pytest.mark.parametrize(
    ("wanted", "cause"),
    [
        ({"kind": "CassandraCluster"}, "are of a MySQLCluster, not a CassandraCluster"),
        ({"version": "8.4.0"}, "newer than 8.4.0"),
        ({"backup": "other"}, "has no backup other of ns/shop"),
    ],
)
async def test_a_backup_that_does_not_fit_is_refused(two, wanted, cause):
    with pytest.raises(Refusal, match=cause):
        await choose(two, **wanted)


async def test_two_clusters_of_one_name_must_be_told_apart(two):
    await take(two, "20300103T000000Z-x", RepositoryPath("ns", "MySQLCluster", "shop", "id2"))
    with pytest.raises(Refusal, match="one of id1, id2"):
        await choose(two)
    assert (await choose(two, cluster_id="id1"), await choose(two, "old")) == (NEW, OLD)


async def test_a_flip_of_any_byte_of_a_manifest_is_found_and_no_older_backup_taken(two):
    path = two.folder / Repository(two, SHOP).manifest_key(NEW)
    whole = path.read_bytes()
    for at in range(whole.index(b"sha256"), len(whole)):
        path.write_bytes(whole[:at] + bytes([whole[at] ^ 1]) + whole[at + 1 :])
        with pytest.raises(Refusal, match="is damaged"):
            await choose(two)
    found = await listing(two)
    assert ([manifest.id for manifest in found.backups], len(found.unreadable)) == ([OLD], 1)


async def test_an_expired_backup_goes_with_the_pieces_that_only_it_needs(two):
    assert await tidy(two, expire=(OLD,), kept=(NEW,)) == {}
    assert (await listed(two), len(await two.files("ns"))) == ([NEW], 4)


async def test_the_last_backup_in_the_store_never_expires(two):
    await two.delete([Repository(two, SHOP).manifest_key(NEW)])
    assert await tidy(two, expire=(OLD,), kept=(NEW,)) == {OLD: "no later backup is whole in the store"}
    assert await listed(two) == [OLD]


async def test_a_hold_keeps_a_backup_until_it_lapses(two):
    await two.put(key := Repository(two, SHOP).hold_key(OLD, "someone"), b"")
    assert await tidy(two, drop=(OLD,)) == {OLD: "it is being restored"}
    os.utime(two.folder / key, (0, 0))
    assert (await tidy(two, drop=(OLD,)), await listed(two)) == ({}, [NEW])


async def test_no_shared_piece_goes_beside_a_manifest_of_a_later_format(two):
    await two.put(Repository(two, SHOP).manifest_key(NEW), b'{"format": 3}')
    await tidy(two, drop=(OLD,))
    assert len(await two.files(f"{SHOP.path}/pieces")) == 2


async def test_a_stale_order_spares_a_backup_that_began_after_it(bucket):
    await take(bucket, NEW, members=("a", "b"))
    await tidy(bucket, at=OLD[:16])
    assert len(await bucket.files("ns")) == 3
    await tidy(bucket)
    assert await bucket.files("ns") == {}


@pytest.mark.parametrize(
    ("wanted", "specs"), [("", [{}, {}]), ("old", [SPEC, {}]), ("ns/shop", [{}, SPEC]), ("other", [{}, {}])]
)
async def test_a_listing_shows_the_spec_of_only_the_backup_that_is_wanted(two, wanted, specs):
    assert [manifest.spec for manifest in (await listing(two, wanted)).backups] == specs


async def test_a_shared_piece_that_was_cut_short_is_sent_again(bucket):
    await take(bucket, OLD, members=("a", "b"))
    [piece] = bucket.folder.rglob("*.zst")
    whole = piece.read_bytes()
    piece.write_bytes(whole[:-1])
    await take(bucket, OLD)
    assert (piece.read_bytes(), await listed(bucket)) == (whole, [OLD])


async def test_no_manifest_is_written_over_a_piece_that_the_store_cut_short(bucket):
    class CutShort(OneFile):
        async def take(self, job):
            part = await super().take(job)
            [piece] = bucket.folder.rglob("*.zst")
            piece.write_bytes(piece.read_bytes()[:-1])
            return part

    with pytest.raises(Refusal, match="was sent, and is not in the store"):
        await take(bucket, OLD, driver=CutShort)
    assert await listed(bucket) == []


async def test_an_earlier_backup_does_not_let_a_later_one_expire(two):
    assert await tidy(two, expire=(NEW,), kept=(OLD,)) == {NEW: "no later backup is whole in the store"}
    assert NEW in await listed(two)


async def test_or_create_finds_nothing_in_a_store_with_only_other_clusters_and_unfinished_backups(bucket):
    await take(bucket, OLD, members=("a", "b"))
    await take(bucket, OLD, RepositoryPath("ns", "CassandraCluster", "shop", "id1"))
    await take(bucket, OLD, RepositoryPath("other", "MySQLCluster", "shop", "id1"))
    assert await choose(bucket, or_create=True) is None


async def test_or_create_takes_the_latest_of_all_clusters_that_had_the_name(two):
    await take(two, "20300101T120000Z-between", RepositoryPath("ns", "MySQLCluster", "shop", "id2"))
    assert await choose(two, or_create=True) == NEW
    await take(two, latest := "20300103T000000Z-x", RepositoryPath("ns", "MySQLCluster", "shop", "id0"))
    assert await choose(two, or_create=True) == latest


@pytest.mark.parametrize(("content", "cause"), [(b"", "is damaged"), (b'{"format": 3}', "newer Pilotage")])
async def test_or_create_never_takes_a_backup_that_it_cannot_read_for_none(bucket, content, cause):
    await bucket.put(Repository(bucket, SHOP).manifest_key(OLD), content)
    with pytest.raises(Refusal, match=cause):
        await choose(bucket, or_create=True)


@pytest.mark.parametrize("harm", ["marked", "deleted"])
async def test_a_later_backup_that_lacks_a_piece_lets_no_earlier_one_expire(two, harm):
    repository = Repository(two, SHOP)
    [name] = (await repository.part(NEW, (await repository.manifest(NEW)).shares[0])).piece_names
    key = f"{SHOP.path}/pieces/{name}"
    await (repository.mark_damaged(key) if harm == "marked" else two.delete([key]))
    assert await tidy(two, expire=(OLD,), kept=(NEW,)) == {OLD: "no later backup is whole in the store"}


async def test_a_removal_that_was_withdrawn_deletes_no_piece_once_a_backup_has_begun(two, monkeypatch):
    later, files = "20300103T000000Z-later", two.files

    async def begin_meanwhile(prefix):
        if prefix.endswith("id1/pieces"):
            await Repository(two, SHOP).begin(later)
        return await files(prefix)

    monkeypatch.setattr(two, "files", begin_meanwhile)
    await tidy(two, drop=(OLD,))
    assert (await listed(two), len(await files(f"{SHOP.path}/pieces"))) == ([NEW], 2)
