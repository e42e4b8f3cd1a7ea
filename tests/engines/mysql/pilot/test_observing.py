"""Observing mysqld while its channel to an outside source is being changed."""

import asyncio
import json
from contextlib import nullcontext
from types import SimpleNamespace

import pytest

from pilotage.engines.mysql.pilot.server.client import MysqlServer


class Session:
    """Answers as a read-only server that follows a source, or as a replica once it is attached."""

    def __init__(self):
        self.receiver = None
        self.read_only = True
        self.channel_reads = 0

    async def run(self, *statements):
        if "JSON_ARRAY" not in "".join(statements):
            return []
        self.channel_reads += "performance_schema.replication_" in statements[0]
        variables = ["uuid", "", "", True, self.read_only, False, False, 1, False]
        return [(json.dumps([*variables, 1, self.receiver, None, None, None, None, 0]),)]

    def close(self):
        pass


@pytest.fixture
def session():
    return Session()


@pytest.fixture
async def server(session, tmp_path):
    mysqld = SimpleNamespace(session=lambda: nullcontext(session), channel_lock=asyncio.Lock())
    server = MysqlServer(mysqld, session, tmp_path, frozenset(), lambda: None)
    await server.observe()
    yield server
    server.close()


async def test_a_primary_answers_while_the_applier_of_its_source_starts(server, session):
    async with server.mysqld.channel_lock:
        seen = await asyncio.wait_for(server.observe(), 30)
    assert (seen.relaying, seen.channel, session.channel_reads) == (True, False, 1)


async def attach(server, session):
    await server.attach("primary", "account", "password", acking=True, channel=False)


async def admit_writes(server, session):
    await server.admit(writable=True)


async def be_a_replica(server, session):
    session.receiver = "ON"
    await server.observe()


async def be_writable(server, session):
    session.read_only = False
    await server.observe()


@pytest.mark.parametrize("change", [attach, admit_writes, be_a_replica, be_writable])
async def test_any_other_server_waits_and_reads_its_channels(server, session, change):
    await change(server, session)
    before = session.channel_reads
    async with server.mysqld.channel_lock:
        observing = asyncio.create_task(server.observe())
        await asyncio.sleep(0)
        assert not observing.done()
    await observing
    assert session.channel_reads == before + 1
