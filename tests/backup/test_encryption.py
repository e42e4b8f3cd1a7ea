"""Encrypted stores, in a real folder."""

import hashlib
import re
import shutil
import subprocess
from pathlib import Path

import pytest
import zstandard
from msgspec.structs import replace
from pyrage.x25519 import Identity

from pilotage.backup.listing import listing
from pilotage.backup.pilot.driver import BackupDriver, PartInfo, RestoreSource
from pilotage.backup.repository import pieces
from pilotage.backup.repository.bucket import Bucket
from pilotage.backup.repository.encryption import padded_length
from pilotage.backup.repository.repository import Repository
from pilotage.errors import Refusal
from tests.backup.test_repositories import NEW, OLD, SHOP, choose, take, tidy

FIRST, SECOND = (Identity.generate() for _ in range(2))
ROW = b"Rumpelstiltskin"
MANUAL = Path(__file__).parents[2] / "docs" / "backup-format.md"


def keyed(bucket, *identities, **entries):
    secret = {"key": "\n".join(map(str, identities))} | entries
    spec = replace(bucket.spec, encryption_secret="age")
    return Bucket(spec, {}, {name: text.encode() for name, text in secret.items()})


class Table(BackupDriver):
    content = ROW

    async def take(self, job):
        source = job.repository.bucket.folder.with_name("source")
        if not source.exists():  # As an SSTable, it stays as it is.
            source.write_bytes(self.content)
        await job.put({"shop/patients.ibd": source}, shared=True)
        return PartInfo("8.4.2", details={"table": "patients"})


async def restored(bucket, backup, target):
    repository = Repository(bucket, SHOP)
    source = RestoreSource(repository, await repository.manifest(backup), pieces.Progress())
    await source.fetch(await source.part(source.manifest.shares[0]), target)
    return (target / "shop/patients.ibd").read_bytes()


def objects(bucket):
    return {str(path): path.read_bytes() for path in bucket.folder.rglob("*") if path.is_file()}


async def test_no_name_or_content_shows_a_row_or_confirms_a_guess(bucket, tmp_path):
    await take(keyed(bucket, FIRST), OLD, driver=Table)
    guesses = [
        hashlib.sha256(guess).hexdigest().encode() for guess in (ROW, zstandard.compress(ROW, level=1))
    ]
    for name, content in objects(bucket).items():
        assert not [
            word for word in (ROW, b"patients", b"replicas", *guesses) if word in name.encode() + content
        ]
    [piece] = bucket.folder.rglob("*.age")
    assert "-4096." in piece.name  # Its length is that of any small piece.
    assert await restored(keyed(bucket, FIRST), OLD, tmp_path / "out") == ROW


async def test_equal_content_is_shared_under_one_key_and_has_another_name_under_another(bucket):
    uploaded = [
        (await take(keyed(bucket, *keys), f"2030010{day}T000000Z-x", driver=Table)).shares[0].uploaded
        for day, keys in enumerate(([FIRST], [FIRST, SECOND], [SECOND, FIRST]), 1)
    ]
    assert [bool(size) for size in uploaded] == [True, False, True]
    assert len({piece.name[:64] for piece in bucket.folder.rglob("*.age")}) == 2


@pytest.mark.parametrize("before", [None, FIRST])
async def test_after_a_rotation_old_backups_open_and_new_ones_need_only_the_new_key(bucket, tmp_path, before):
    await take(keyed(bucket, before) if before else bucket, OLD, driver=Table)
    both = keyed(bucket, SECOND, old=str(FIRST), AWS_ACCESS_KEY_ID="not an identity")
    assert (await take(both, NEW, driver=Table)).recipient == str(SECOND.to_public())
    assert await restored(both, OLD, tmp_path / "old") == ROW
    assert await tidy(both, expire=(OLD,), kept=(NEW,)) == {}
    assert await restored(keyed(bucket, SECOND), NEW, tmp_path / "new") == ROW
    assert len(await bucket.files(f"{SHOP.path}/pieces")) == 1


async def test_a_wrong_or_missing_key_is_named_and_deletes_no_piece(bucket):
    await take(keyed(bucket, FIRST), OLD, driver=Table)
    for store, cause in (
        (keyed(bucket, SECOND), "age has the wrong key"),
        (bucket, "has no encryptionSecret"),
    ):
        for or_create in (False, True):
            with pytest.raises(Refusal, match=f"is encrypted to {FIRST.to_public()}, .* {cause}"):
                await choose(store, or_create=or_create)
        assert cause in (await listing(store)).unreadable[0]
        before = objects(bucket)
        await tidy(store)
        assert objects(bucket) == before


async def test_a_flipped_byte_is_damage_and_never_a_wrong_key(bucket, tmp_path):
    store = keyed(bucket, FIRST)
    await take(store, OLD, driver=Table)
    for path in (*bucket.folder.rglob("*.age"), *bucket.folder.rglob("manifest.json")):
        whole = path.read_bytes()
        for at in (*range(12, 260, 3), *range(260, len(whole), 199)):
            path.write_bytes(whole[:at] + bytes([whole[at] ^ 1]) + whole[at + 1 :])
            with pytest.raises(Refusal, match="is damaged"):
                await restored(store, OLD, tmp_path / f"{path.name[-4:]}{at}")
        path.write_bytes(whole)


@pytest.mark.parametrize(
    "text",
    [f"# created: today\r\n# public key: x\r\n{FIRST}\r\n", f"\ufeff{FIRST}", f"\n  {FIRST}  \n\n"],
    ids=["comments-and-crlf", "bom", "spaces"],
)
def test_a_key_file_is_read_as_people_save_it(bucket, text):
    assert keyed(bucket, text).keys.current.recipient == str(FIRST.to_public())


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "has no age identity"),
        ("# only a comment", "has no age identity"),
        (FIRST.to_public(), "Line 1 of `key` in the Secret age is not"),
        (f"#\n{str(FIRST)[:-1]}", "Line 2 of `key`"),
    ],
    ids=["empty", "comment", "public-key", "truncated"],
)
def test_a_key_that_is_no_identity_is_refused_and_not_shown(bucket, text, cause):
    with pytest.raises(Refusal, match=cause) as caught:
        keyed(bucket, text)
    assert str(FIRST)[20:40] not in str(caught.value)


def test_padding_adds_little():
    lengths = [*range(4096, 70000, 37), 2**23, 2**23 + 1]
    assert all(length <= padded_length(length) <= length * 1.07 for length in lengths)
    assert len(set(map(padded_length, lengths))) < 80


@pytest.mark.skipif(not all(map(shutil.which, ("age", "jq", "zstd"))), reason="needs age, jq and zstd")
@pytest.mark.parametrize("encrypted", [False, True])
async def test_the_manuals_script_gets_a_file_back_with_stock_tools(bucket, tmp_path, monkeypatch, encrypted):
    monkeypatch.setattr(pieces, "PIECE", 1000)
    monkeypatch.setattr(Table, "content", b"".join(b"%d," % number for number in range(2000)))
    await take(keyed(bucket, FIRST) if encrypted else bucket, OLD, driver=Table)
    (tmp_path / "key.txt").write_text(str(FIRST))
    script = re.search(r"```sh\n(.*?)```", MANUAL.read_text(), re.DOTALL)[1]
    given = f"key={tmp_path}/key.txt part=backups/{OLD}/parts/a.json file=shop/patients.ibd"
    script = re.sub(r"(?m)^key=.*$", given, script)
    subprocess.run(["bash", "-euo", "pipefail", "-c", script], cwd=bucket.folder / SHOP.path, check=True)
    assert (bucket.folder / SHOP.path / "patients.ibd").read_bytes() == Table.content
