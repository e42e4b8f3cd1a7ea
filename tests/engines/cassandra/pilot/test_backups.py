"""What a node's part of a backup holds, and that its snapshot is always cleared."""

import asyncio
from types import SimpleNamespace

import pytest

from pilotage.backup.pilot.driver import Interrupted
from pilotage.engines.cassandra.orders import Orders, Place, Sight
from pilotage.engines.cassandra.pilot import backup
from pilotage.engines.cassandra.pilot.description import Description
from pilotage.engines.cassandra.pilot.server import Facts
from pilotage.engines.cassandra.pilot.volume import Disk
from pilotage.errors import Refusal

FILES = (
    "app/t-1/oa-1-big-Data.db",
    "app/t-1/schema.cql",
    "app/t-1/manifest.json",
    "app/t-1/.idx/oa-1-big-Data.db",
    "system_schema/tables-2/oa-2-big-Data.db",
    "system/peers-3/oa-3-big-Data.db",
    "system_auth/roles-4/oa-4-big-Data.db",
)


class FakeMember:
    """Stands in for both the server and the backup job, around the real driver."""

    order = SimpleNamespace(id="20000101T000000Z-nightly", members={"a": "", "b": ""})

    member = "b"

    def __init__(self, root):
        self.disk = Disk(root, "ours")
        self.sent = None
        self.failure = None
        self.disk.note(host_id="h", place=Place(cluster="x", datacenter="dc1", rack="a", tokens=1))
        self.driver = backup.Backups(
            SimpleNamespace(environment=SimpleNamespace(cluster="x")), self, self.disk, self
        )
        self.driver.follow(Orders(size=2))
        self.began = asyncio.Event()

    async def snapshot(self, tag):
        self.began.set()
        await asyncio.sleep(0.02)
        for name in FILES:
            keyspace, table, rest = name.split("/", 2)
            path = self.disk.data / keyspace / table / "snapshots" / tag / rest
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(name)

    async def observe(self):
        return Facts(sight=Sight(mode="NORMAL"), version="5.0.8")

    async def describe(self):
        roles = {"roles": [{"role": "clerk", "salted_hash": "$2a$"}]}
        return Description(roles=roles, nodes={"h": "dc1", "far": "dc2"}, datacenters=("dc1",))

    async def tokens(self):
        return ("-7",)

    async def put(self, sources, shared):
        if self.failure:
            raise self.failure
        self.sent = {name: path.read_text() for name, path in sources.items()}


@pytest.fixture
async def member(tmp_path, monkeypatch):
    monkeypatch.setattr(backup, "BackupRunner", lambda *_: None)
    member = FakeMember(tmp_path)
    yield member
    await asyncio.sleep(0.05)
    assert member.disk.snapshot("*") == []


async def test_a_part_has_tables_schema_and_tokens_and_neither_peers_nor_logins(member):
    copy = await member.driver.take(member)
    assert member.sent == {name: name for name in (FILES[0], FILES[4])}
    assert copy.details == {"hostId": "h", "tokens": ["-7"], "tables": {"app/t-1": FILES[1]}}


async def test_the_first_member_describes_the_ring_in_its_details_and_not_in_its_summary(member):
    member.member = "a"
    copy = await member.driver.take(member)
    assert copy.details["ring"]["roles"]["roles"][0]["role"] == "clerk"
    place = {"cluster": "x", "datacenter": "dc1", "rack": "a", "tokens": 1}
    assert copy.summary == place | {"described": True, "shared": True}


async def test_a_ring_that_has_grown_since_the_order_interrupts_it(member):
    member.driver.follow(Orders(size=3))
    with pytest.raises(Interrupted, match="ring changed"):
        await member.driver.take(member)


async def test_a_failed_upload_leaves_no_snapshot(member):
    member.failure = Refusal("full")
    with pytest.raises(Refusal, match="full"):
        await member.driver.take(member)


async def test_a_backup_that_is_cancelled_while_the_server_takes_it_leaves_no_snapshot(member):
    task = asyncio.create_task(member.driver.take(member))
    await member.began.wait()
    task.cancel()
    with pytest.raises(asyncio.CancelledError):
        await task
