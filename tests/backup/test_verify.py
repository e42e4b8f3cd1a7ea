"""What `pilotage verify` finds in a real folder, and what the next backup makes of it."""

import pytest
from msgspec.structs import replace

from pilotage.backup.pilot.driver import Interrupted
from pilotage.backup.repository.bucket import Bucket
from pilotage.backup.repository.repository import Repository
from pilotage.verifier import verify
from tests.backup import test_format_1
from tests.backup.test_encryption import FIRST, ROW, SECOND, Table, keyed, restored
from tests.backup.test_repositories import NEW, OLD, SHOP, take, tidy

THIRD = "20300103T000000Z-third"


@pytest.fixture(autouse=True)
def no_archive(monkeypatch, request):
    """The toy driver's backups say nothing of binlogs."""
    if "format_1" not in request.node.name:
        monkeypatch.setattr("pilotage.verifier.ENGINES", {})


@pytest.fixture(params=["plain", "encrypted"])
async def store(request, bucket):
    found = bucket if request.param == "plain" else keyed(bucket, FIRST)
    for backup in (OLD, NEW):
        await take(found, backup, driver=Table)
    return found


def flip(path):
    content = bytearray(path.read_bytes())
    content[len(content) // 2] ^= 1
    path.write_bytes(content)


async def found(store, *query):
    return [(entry.key.rpartition("/")[2], entry.backups) for entry in (await verify(store, *query)).damage]


@pytest.mark.parametrize("harm", [flip, lambda path: path.unlink()])
async def test_a_bad_piece_is_named_with_all_that_need_it_and_the_next_backup_mends_them(
    store, tmp_path, harm
):
    assert (len((await verify(store)).backups), await found(store)) == (2, [])
    [piece] = (store.folder / SHOP.path / "pieces").iterdir()
    harm(piece)
    assert await found(store, "old") == [(piece.name, (OLD,))]
    assert await found(store) == [(piece.name, (OLD, NEW))]
    assert (await take(store, THIRD, driver=Table)).shares[0].uploaded
    assert await Repository(store, SHOP).damaged() == set()
    assert (await found(store), await restored(store, OLD, tmp_path / "out")) == ([], ROW)


async def test_with_no_mark_the_next_backup_would_count_on_the_bad_piece(store):
    flip(next((store.folder / SHOP.path / "pieces").iterdir()))
    closed = Bucket(
        replace(store.spec, read_only=True), {}, {"key": str(FIRST).encode()} if store.keys.current else {}
    )
    assert "readOnly" in (await verify(closed)).unmarked
    assert not (await take(store, THIRD, driver=Table)).shares[0].uploaded


async def test_a_backup_is_interrupted_if_a_piece_that_it_counted_on_is_marked_meanwhile(store):
    class Overtaken(Table):
        async def take(self, job):
            info = await super().take(job)
            flip(next((store.folder / SHOP.path / "pieces").iterdir()))
            await verify(store)
            return info

    with pytest.raises(Interrupted, match="damaged during the backup"):
        await take(store, THIRD, driver=Overtaken)
    assert await Repository(store, SHOP).manifest(THIRD) is None


async def test_a_backup_on_record_whose_manifest_is_gone_is_named(store):
    key = Repository(store, SHOP).manifest_key(OLD)
    await store.delete([key])
    verdict = (await verify(store)).expecting({f"{SHOP.path}/{backup}" for backup in (OLD, NEW)})
    assert (len(verdict.backups), [(entry.key, entry.backups) for entry in verdict.damage]) == (
        2,
        [(key, (OLD,))],
    )


async def test_a_mark_goes_once_its_piece_is_put_right_or_deleted(store):
    [piece] = (store.folder / SHOP.path / "pieces").iterdir()
    repository = Repository(store, SHOP)
    marks = []
    for step in (flip, flip, flip):
        step(piece)
        await verify(store)
        marks.append(len(await repository.damaged()))
    await tidy(store, drop=(OLD, NEW))
    assert (marks, await store.files("ns")) == ([1, 0, 1], {})


@pytest.mark.parametrize("name", ["manifest.json", "a.json"])
async def test_a_damaged_document_is_named_and_the_other_backups_are_still_read(store, name):
    flip(next((store.folder / SHOP.path / "backups" / NEW).rglob(name)))
    assert (len((await verify(store)).backups), await found(store)) == (2, [(name, (NEW,))])


async def test_a_wrong_key_is_not_taken_for_damage(bucket):
    await take(keyed(bucket, FIRST), OLD, driver=Table)
    [entry] = (await verify(keyed(bucket, SECOND))).damage
    assert ("wrong key" in entry.problem, entry.sound) == (True, True)


async def test_a_backup_that_expires_during_the_check_is_not_damaged(store, monkeypatch):
    get = store.get

    async def expire_first(key):
        if "/pieces/" in key:
            monkeypatch.setattr(store, "get", get)
            await tidy(store, drop=(OLD, NEW))
        return await get(key)

    monkeypatch.setattr(store, "get", expire_first)
    assert await found(store) == []


@pytest.mark.parametrize(
    ("pattern", "harm", "problem"),
    [
        ("backups/*/pieces/*", flip, "does not match its checksum"),
        ("binlogs/segments/*/*", flip, "does not match its checksum"),
        ("binlogs/index/*", flip, "is damaged"),
        ("binlogs/index/*", lambda path: path.unlink(), "no segment has"),
        ("binlogs/head.json", flip, "is damaged"),
        ("binlogs/head.json", lambda path: path.unlink(), "is missing"),
    ],
)
async def test_format_1_and_its_archive_are_checked(bucket, pattern, harm, problem):
    test_format_1.unpack(bucket.folder)
    assert (len((await verify(bucket)).backups), await found(bucket)) == (1, [])
    harm(max(bucket.folder.glob(f"*/*/*/*/{pattern}")))
    [entry] = (await verify(bucket)).damage
    assert (problem in entry.problem, len(entry.backups)) == (True, 1)
