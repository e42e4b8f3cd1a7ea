import json
import struct
import zlib

import pytest
from msgspec.structs import replace

from pilotage.api.restore import Damage
from pilotage.engines.search import lucene, smile, verify


async def manifests(repository):
    """Return the first backup's and the second's."""
    return [manifest async for manifest in repository.manifests()][::-1]


async def damage(repository, chosen=None, whole=True):
    return [found async for found in verify.verify(repository, chosen or await manifests(repository), whole)]


def folder(repository):
    return repository.bucket.folder / repository.root / "snapshots"


def objects(repository, pattern="*"):
    found = (path for path in folder(repository).rglob(pattern) if path.is_file())
    return {
        str(path.relative_to(repository.bucket.folder)): path for path in found if path.name != "index.latest"
    }


def blob(repository, index):
    """Return the key and the path of the index's largest blob."""
    index_id = json.loads((folder(repository) / "index-1").read_text())["indices"][index]["id"]
    return max(objects(repository, f"{index_id}/*/__*").items(), key=lambda item: item[1].stat().st_size)


def flipped(content):
    middle = len(content) // 2
    return content[:middle] + bytes([content[middle] ^ 0x80]) + content[middle + 1 :]


async def test_a_sound_store_has_no_damage_in_ranges_of_any_size(repository, monkeypatch):
    assert await damage(repository) == []
    monkeypatch.setattr(verify, "RANGE", 501)
    assert await damage(repository) == []


@pytest.mark.parametrize(
    "harm", [flipped, lambda content: content[:-1], None], ids=["flipped", "short", "gone"]
)
async def test_each_object_is_named_when_it_alone_is_harmed(repository, harm):
    for key, path in objects(repository).items():
        content = path.read_bytes()
        path.write_bytes(harm(content)) if harm else path.unlink()
        found = await damage(repository)
        assert [(one.key, one.problem == verify.MISSING) for one in found] == [(key, not harm)]
        path.write_bytes(content)


async def test_damage_names_only_the_backups_that_need_it(repository):
    first, second = await manifests(repository)
    (shared, shared_path), (later, later_path) = blob(repository, "books"), blob(repository, "later")
    shared_path.write_bytes(flipped(shared_path.read_bytes()))
    later_path.unlink()
    assert {*await damage(repository)} == {
        Damage(shared, lucene.MISMATCH, (first.id, second.id)),
        Damage(later, verify.MISSING, (second.id,)),
    }
    assert await damage(repository, [first], whole=False) == [Damage(shared, lucene.MISMATCH, (first.id,))]


async def test_what_only_the_next_backup_needs_is_read_only_for_a_whole_store(repository):
    key, path = next(iter(objects(repository, "indices/*/0/index-*").items()))
    path.unlink()
    assert await damage(repository, whole=False) == []
    assert await damage(repository) == [Damage(key, verify.MISSING)]


async def test_a_blob_that_is_sound_but_another_is_found(repository):
    key, path = blob(repository, "books")
    body = flipped(path.read_bytes()[:-8])
    path.write_bytes(body + struct.pack(">Q", zlib.crc32(body)))
    assert [found.key for found in await damage(repository)] == [key]


async def test_a_changed_name_in_the_catalog_is_found(repository):
    catalog = folder(repository) / "index-1"
    catalog.write_text(catalog.read_text().replace('"books"', '"boots"'))
    [found] = await damage(repository)
    assert (found.key.endswith("/index-1"), len(found.backups)) == (True, 2)


async def test_each_backup_is_read_in_its_own_folder(repository):
    first, second = await manifests(repository)
    moved = replace(second, shares=(replace(second.shares[0], details={"folder": "snapshots-0123abcd"}),))
    assert await damage(repository, [first, moved]) == [
        Damage(f"{repository.root}/snapshots-0123abcd/index-0", verify.MISSING, (second.id,))
    ]


async def test_a_blob_in_parts(repository, monkeypatch):
    key, path = blob(repository, "books")
    content, listed = path.read_bytes(), verify._blobs
    monkeypatch.setattr(
        verify,
        "_blobs",
        lambda found: [
            replace(one, part_size=1000) if one.name == path.name else one for one in listed(found)
        ],
    )
    for number, start in enumerate(range(0, len(content), 1000)):
        path.with_name(f"{path.name}.part{number}").write_bytes(content[start : start + 1000])
    path.unlink()
    assert await damage(repository) == []
    second = path.with_name(f"{path.name}.part1")
    second.write_bytes(flipped(second.read_bytes()))
    [found] = await damage(repository)
    assert (found.key, "parts of its file" in found.problem) == (f"{key}.part0", True)
    second.unlink()
    assert [(found.key, found.problem) for found in await damage(repository)] == [
        (f"{key}.part1", verify.MISSING)
    ]


async def test_every_document_of_the_servers_is_decoded(repository):
    for path in objects(repository, "*.dat").values():
        assert isinstance(lucene.document(path.read_bytes()), dict)


@pytest.mark.parametrize(
    ("body", "value"),
    [
        (b"\xf8\xc1\xc2\x24\x01\x80\x21\x23\x20\xf9", [-1, 1, 32, None, True, ""]),
        (b"\xf8\xfa\x80a\x41xy\xfb\xfa\x40\x01\xfb\xf9", [{"a": "xy"}, {"a": "xy"}]),
        (b"\xfa\xc0\xc3\xa9\xe4\xc3\xa9\xfc\xfb", {"é": "é"}),
        (b"\x29\x00\x3f\x7c" + bytes(7), 1.5),
        (b"\xf8\xfd\x82\xf9\xf9\xe8\x81\x01\x00\xf9", [b"\xf9\xf9", b"\x01\x00"]),
    ],
)
def test_smile(body, value):
    assert smile.decode(b":)\n\x03" + body) == value
    with pytest.raises(ValueError, match=r"cut short|not found"):
        smile.decode(b":)\n\x03" + body[:-1])
