"""A backup that cannot be streamed and lacks room, one that lacks time, and the moment that it records."""

import asyncio
import shutil
from decimal import Decimal
from types import SimpleNamespace
from unittest.mock import AsyncMock

import pytest

from pilotage.backup.pilot.driver import Interrupted
from pilotage.backup.repository.pieces import Progress
from pilotage.engines.mysql.pilot.backup import driver, local_clone
from pilotage.engines.mysql.pilot.backup.clone_protocol import Unsupported
from pilotage.errors import Refusal


class Server:
    """Its clone begins, and never ends by itself."""

    def __init__(self, copy, on_clone):
        self.statements = []
        self._copy = copy
        self._on_clone = on_clone

    def session(self):
        return self

    def __enter__(self):
        return self

    def __exit__(self, *_):
        pass

    async def run(self, statement):
        self.statements.append(statement.split()[0])
        if statement.startswith("CLONE"):
            self._copy.mkdir()
            (self._copy / "half.ibd").write_bytes(b"rows")
            self._on_clone()
            await asyncio.Event().wait()
        return [("" if "gtid_executed" in statement else 7,)]


async def take(folder, monkeypatch, free, free_later):
    disk = SimpleNamespace(free=free, total=2**40)
    volume = SimpleNamespace(data=folder, copy=folder / "copy")
    monkeypatch.setattr(driver, "_stream", AsyncMock(side_effect=Unsupported("a tablespace is encrypted")))
    monkeypatch.setattr(shutil, "disk_usage", lambda _: disk)
    (folder / "ibdata1").write_bytes(bytes(2**20))
    server = Server(volume.copy, lambda: setattr(disk, "free", free_later))
    facts = SimpleNamespace(record=SimpleNamespace(epoch=1), server=True, leading=True)
    with pytest.raises(Refusal, match=r"raise storage\.size") as caught:
        await driver.CloneDriver(SimpleNamespace(facts=facts, mysqld=server), volume).take(
            SimpleNamespace(progress=Progress())
        )
    assert not isinstance(caught.value, Interrupted)  # Another attempt would fill it again.
    assert [path.name for path in folder.iterdir()] == ["ibdata1"]
    return str(caught.value), server.statements


async def test_a_volume_that_fills_in_the_middle_ends_the_clone_and_gets_its_room_back(tmp_path, monkeypatch):
    message, statements = await take(tmp_path, monkeypatch, 2 * local_clone.SPARE, local_clone.SPARE // 4)
    assert ("filled up" in message, statements[-2:]) == (True, ["CLONE", "KILL"])


async def test_no_clone_begins_that_would_not_fit(tmp_path, monkeypatch):
    message, statements = await take(tmp_path, monkeypatch, local_clone.SPARE, 0)
    assert ("needs 257 MiB on the volume, which has 256 free" in message, "CLONE" in statements) == (
        True,
        False,
    )


async def test_a_replica_that_never_catches_up_gives_the_backup_back(monkeypatch):
    monkeypatch.setattr(driver, "CATCH_UP_TIMEOUT", 0)
    facts = SimpleNamespace(record=SimpleNamespace(epoch=1), server=True, leading=False, primary=None)
    clone_driver = driver.CloneDriver(SimpleNamespace(facts=facts, mysqld=True), None)
    with pytest.raises(Interrupted, match="did not catch up with the primary"):
        await asyncio.wait_for(clone_driver.take(None), 30)


async def test_a_clone_is_dated_by_the_servers_answer_and_not_by_the_pilots_clock(tmp_path):
    class Finishing(Server):
        async def run(self, statement):
            return [(Decimal("4102444800.000001") if "ORIGINAL_COMMIT_TIMESTAMP" in statement else "",)]

    assert (await driver._position(Finishing(tmp_path, None)))[1] == 4102444800_000001
