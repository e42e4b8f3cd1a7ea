"""When the tasks beside the pilot's loop wake, and when they ask the server again."""

import asyncio
from types import SimpleNamespace

import pymysql
import pytest

from pilotage.engines.mysql.gtid import GtidSet
from pilotage.engines.mysql.orders import Orders
from pilotage.engines.mysql.pilot import observation as observation_module
from pilotage.engines.mysql.pilot.observation import Observation
from pilotage.engines.mysql.pilot.server import recheck
from pilotage.engines.mysql.pilot.upkeep import Goal, Upkeep

UUID = "11111111-1111-1111-1111-111111111111"
ONE, TWO = GtidSet.of(UUID, 1), GtidSet.of(UUID, 1, 2)


@pytest.fixture
def clock(monkeypatch):
    clock = SimpleNamespace(now=0.0)
    for module in (recheck, observation_module):
        monkeypatch.setattr(module, "time", SimpleNamespace(monotonic=lambda: clock.now))
    return clock


async def settle():
    for _ in range(5):
        await asyncio.sleep(0)


async def test_a_task_wakes_at_the_first_update_after_its_pause(clock):
    observation = Observation()
    short, long = (asyncio.create_task(observation.next(pause)) for pause in (0.25, 5))
    await settle()
    clock.now = 1
    await settle()
    assert not short.done()
    observation.update(None, None, False)
    await settle()
    assert short.done() and not long.done()
    clock.now = 5
    observation.update(None, None, False)
    await settle()
    assert long.done()


def test_a_server_is_read_again_after_a_write_and_otherwise_seldom(clock):
    check = recheck.Recheck()

    def due(now, written):
        clock.now = now
        return check.due(written, 2)

    assert due(0, ONE)
    assert not due(1, TWO)
    assert due(2, TWO)
    assert not due(1 + recheck.LONGEST, TWO)
    assert due(2 + recheck.LONGEST, TWO)


class Primary:
    """An `Upkeep` whose server's accounts are one value, which a sync sets right."""

    def __init__(self, clock):
        self.clock, self.accounts, self.reads, self.syncs = clock, "right", 0, 0
        self.server = SimpleNamespace(written=ONE)
        self.upkeep = Upkeep(SimpleNamespace(wakeup=SimpleNamespace(notify=lambda: None)))
        self.upkeep._fingerprint, self.upkeep._apply = self._fingerprint, self._apply

    async def _fingerprint(self, goal):
        self.reads += 1
        if self.accounts == "locked":
            raise pymysql.OperationalError(1205, "Lock wait timeout exceeded")
        return self.accounts

    async def _apply(self, goal):
        self.syncs += 1
        self.accounts = self.upkeep._synced = self.upkeep._last_read = "right"
        return (), ""

    async def passes(self, count, apart=1.0):
        for _ in range(count):
            self.clock.now += apart
            self.upkeep.set_goal(Goal(self.server, Orders(), None, True))
            await settle()


@pytest.fixture
async def primary(clock):
    primary = Primary(clock)
    task = asyncio.create_task(primary.upkeep.run())
    await primary.passes(10)
    assert (primary.syncs, primary.reads) == (1, 1)
    yield primary
    task.cancel()


async def test_one_change_by_hand_is_undone_though_nothing_more_is_written(primary):
    primary.accounts, primary.server.written = "changed", TWO
    await primary.passes(20, apart=0.01)
    assert primary.syncs == 1  # A DROP may be followed by its CREATE.
    await primary.passes(1)
    assert primary.accounts == "right"


async def test_a_read_that_failed_is_repeated(primary):
    primary.accounts, primary.server.written = "locked", TWO
    await primary.passes(1)
    primary.accounts = "changed"
    await primary.passes(2)
    assert primary.accounts == "right"


async def test_a_change_past_the_binlog_is_undone_too(primary):
    primary.accounts = "changed"
    await primary.passes(int(recheck.LONGEST))
    assert primary.accounts == "right"
