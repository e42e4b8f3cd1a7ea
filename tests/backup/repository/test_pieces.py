import errno
import os
import random

import pytest
from msgspec.structs import replace

from pilotage.api.backup import StoreSpec
from pilotage.backup.repository import frames, pieces
from pilotage.backup.repository.bucket import Bucket
from pilotage.backup.repository.pieces import Progress
from pilotage.errors import Refusal
from pilotage.pilot import durable

CONTENTS = {"empty": b"", "a/é 𝄞#%?.ibd": b"x" * 64, "a/b/odd": random.Random(0).randbytes(200)}


@pytest.fixture(autouse=True)
def small_pieces(monkeypatch):
    monkeypatch.setattr(pieces, "PIECE", 64)


@pytest.fixture
def sources(tmp_path):
    found = {name: tmp_path / f"source-{number}" for number, name in enumerate(CONTENTS)}
    for name, path in found.items():
        path.write_bytes(CONTENTS[name])
    return found


async def test_files_come_back_as_they_were(bucket, sources, tmp_path):
    sent, taken = Progress(), Progress()
    await pieces.download(
        bucket, "p", await pieces.upload(bucket, "p", sources, sent), tmp_path / "out", taken
    )
    assert {name: (tmp_path / "out" / name).read_bytes() for name in CONTENTS} == CONTENTS
    assert (sent.done, sent.total, taken.done, taken.total) == (264,) * 4
    assert sent.uploaded == sum(entry.size for entry in (await bucket.files("p")).values())


async def test_only_what_the_store_lacks_is_sent_again(bucket, sources):
    first = await pieces.upload(bucket, "p", sources, Progress())
    lost = frames.name(first[2].pieces[1])
    size = (await bucket.files("p"))[lost].size
    await bucket.put(f"p/{lost}", b"cut short")
    again = Progress()
    assert await pieces.upload(bucket, "p", sources, again, await pieces.whole(bucket, "p"), first) == first
    assert again.uploaded == size


async def test_a_flip_of_any_byte_is_found(bucket, sources, tmp_path):
    files = await pieces.upload(bucket, "p", sources, Progress())
    path = bucket.folder / "p" / frames.name(files[1].pieces[0])
    whole = path.read_bytes()
    for at in range(len(whole)):
        path.write_bytes(whole[:at] + bytes([whole[at] ^ 1]) + whole[at + 1 :])
        with pytest.raises(Refusal, match="does not match its checksum"):
            await pieces.download(bucket, "p", files[1:2], tmp_path / str(at), Progress())


@pytest.mark.parametrize("path", ["../x", "a/../../x", "/etc/x", "", "a//b", "a\0"])
async def test_a_path_cannot_leave_the_directory(bucket, sources, tmp_path, path):
    files = await pieces.upload(bucket, "p", sources, Progress())
    with pytest.raises(Refusal, match="not within the data directory"):
        await pieces.download(
            bucket, "p", [files[1], replace(files[2], path=path)], tmp_path / "out", Progress()
        )
    assert not (tmp_path / "out").exists()


async def test_a_file_with_too_few_pieces_is_refused(bucket, sources, tmp_path):
    *_, odd = await pieces.upload(bucket, "p", sources, Progress())
    with pytest.raises(Refusal, match="is damaged"):
        await pieces.download(
            bucket, "p", [replace(odd, pieces=odd.pieces[:-1])], tmp_path / "out", Progress()
        )


async def test_a_full_store_is_named(bucket, sources, monkeypatch):
    def full(*_):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    monkeypatch.setattr(durable, "write", full)
    with pytest.raises(Refusal, match="on the claim claim cannot be used: it is full"):
        await pieces.upload(bucket, "p", sources, Progress())


async def test_nothing_changes_a_store_that_is_read_only(bucket):
    await bucket.put("a", b"1")
    closed = Bucket(StoreSpec(claim="claim", read_only=True), {})
    for change in (closed.put("a", b"2"), closed.delete(["a"])):
        with pytest.raises(Refusal, match="readOnly"):
            await change
    assert await closed.get("a") == b"1"


def test_graded_pieces_keep_their_bounds_as_a_file_grows_and_are_a_small_part_of_it(monkeypatch):
    monkeypatch.undo()
    small, large = (list(pieces.spans(size, graded=True)) for size in (300 * 2**20 + 1, 2**32))
    assert small[:-1] == large[: len(small) - 1]
    assert all(size <= max(2**20, offset // 128) for offset, size in large)
    assert (large[0][1], large[-1][1], sum(size for _, size in large)) == (2**20, pieces.PIECE, 2**32)
