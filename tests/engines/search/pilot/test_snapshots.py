import contextlib
from types import SimpleNamespace
from unittest.mock import AsyncMock

import pytest
from msgspec.structs import replace

from pilotage.backup.repository.pieces import Progress
from pilotage.engines.search import snapshot_names
from pilotage.engines.search.pilot import backup
from pilotage.engines.search.pilot.http import Error
from pilotage.errors import Refusal

FRESH = "snapshots-0123abcd"


class Registry:
    """A Registry and its server, in which every folder has the snapshot `stray`."""

    def __init__(self, failure=None):
        self.failure, self.deleted, self.unregister = failure, [], AsyncMock()

    @contextlib.asynccontextmanager
    async def writing(self, _, folder):
        self.folder = folder
        yield

    async def call(self, *_, **__):
        if self.failure:
            raise self.failure
        return {"snapshots": [{"snapshot": "stray"}]}

    async def delete(self, snapshot):
        self.deleted.append((self.folder, snapshot))


def in_folder(manifest, folder):
    return replace(manifest, shares=(replace(manifest.shares[0], details={"folder": folder}),))


async def move_second(repository):
    """Put the second backup in a folder of its own, mark the first's as damaged, and return both."""
    second, first = [manifest async for manifest in repository.manifests()]
    second = in_folder(second, FRESH)
    await repository.write(repository.manifest_key(second.id), second)
    await repository.bucket.put(f"{repository.root}/{FRESH}/index-0", b"{}")
    await repository.mark_damaged(f"{repository.root}/snapshots/index-1")
    return first, second


async def tidy(repository, kept, failure=None):
    registry = Registry(failure)
    await backup.Snapshots(registry, registry, lambda: True).tidy(repository, kept)
    return registry.deleted


async def test_a_folder_is_used_until_it_is_known_to_be_damaged(repository):
    assert await backup.choose_folder(repository) == "snapshots"
    await move_second(repository)
    assert await backup.choose_folder(repository) == FRESH
    await repository.mark_damaged(f"{repository.root}/{FRESH}/index-0")
    third = await backup.choose_folder(repository)
    assert snapshot_names.is_folder(third)
    assert third not in ("snapshots", FRESH)


async def test_a_first_backup_does_not_build_on_leftovers(repository):
    await repository.bucket.delete(map(repository.manifest_key, await repository.ids()))
    assert await backup.choose_folder(repository) != "snapshots"
    await tidy(repository, [])
    assert await backup.choose_folder(repository) == "snapshots"


async def test_a_folder_and_its_marks_go_with_its_last_backup(repository):
    first, second = await move_second(repository)
    assert await tidy(repository, [first, second]) == [("snapshots", "stray"), (FRESH, "stray")]
    assert await repository.damaged()
    assert await tidy(repository, [second]) == [(FRESH, "stray")]
    assert not await repository.damaged()
    assert not await repository.bucket.files(f"{repository.root}/snapshots")
    assert await repository.bucket.files(f"{repository.root}/{FRESH}")


async def test_only_a_damaged_folder_may_fail_to_be_tidied(repository):
    first, second = await move_second(repository)
    with pytest.raises(Refusal, match="Old snapshots cannot be deleted: torn"):
        await tidy(repository, [first, second], Error(500, "torn"))
    assert await tidy(repository, [first], Error(500, "torn")) == []


async def test_a_manifest_cannot_name_another_place(repository):
    with pytest.raises(Refusal, match="not a folder of snapshots"):
        snapshot_names.folder(in_folder(await anext(repository.manifests()), "../other"))


async def test_progress_comes_from_the_cluster_state_and_the_size_from_one_status(repository, monkeypatch):
    monkeypatch.setattr(backup, "PAUSE", 0)
    running = {"snapshot": "b", "shards": [{"state": "SUCCESS"}, {"state": "INIT"}]}
    stats = {"total": {"size_in_bytes": 90}, "incremental": {"size_in_bytes": 30}}
    answers = [
        ("/_snapshot/pilotage/b", {}),
        ("/_cat/shards", [{"prirep": "p", "store": "100"}, {"prirep": "r", "store": "100"}]),
        ("/_cluster/state/customs", {"snapshots": {"snapshots": [running]}}),
        ("/_cluster/state/customs", {}),
        ("/_snapshot/pilotage/b", {"snapshots": [{"state": "SUCCESS", "indices": ["a"]}]}),
        ("/_snapshot/pilotage/b/_status", {"snapshots": [{"stats": stats}]}),
        ("/_nodes/_all/none", {"nodes": {"n": {"version": "3.5.0"}}}),
    ]

    async def call(_, path, *__, **___):
        expected, answer = answers.pop(0)
        assert path.partition("?")[0] == expected
        return answer

    seen = []
    progress = Progress(lambda: seen.append((progress.done, progress.total, progress.uploaded)))
    job = SimpleNamespace(repository=repository, order=SimpleNamespace(id="B"), progress=progress)
    part = await backup.Snapshots(SimpleNamespace(call=call), Registry(), lambda: True).take(job)
    assert seen == [(0, 100, 0), (50, 100, 0), (90, 90, 30)]
    assert part.summary == {"snapshot": "b", "indices": 1, "folder": "snapshots"}
