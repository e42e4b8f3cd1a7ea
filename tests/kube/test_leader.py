"""Leader election, on a clock that only sleeping moves."""

import asyncio
from types import SimpleNamespace

import pytest

from pilotage.kube import kinds, leader
from pilotage.kube.client import ApiError
from tests.kube.fakes import FakeKube


@pytest.fixture
def clock(monkeypatch):
    clock = SimpleNamespace(now=0.0, meanwhile=lambda: None)

    async def sleep(seconds):
        clock.now += seconds
        assert clock.now < 1000
        clock.meanwhile()

    monkeypatch.setattr(leader, "time", SimpleNamespace(monotonic=lambda: clock.now))
    monkeypatch.setattr(leader, "asyncio", SimpleNamespace(sleep=sleep, timeout=asyncio.timeout))
    return clock


@pytest.fixture
async def election(clock):
    kube = FakeKube()
    first, second = (leader.LeaderElection(kube, "ns", "lead", name, 15) for name in ("first", "second"))
    await first.acquire()
    return kube, first, second


def holder(kube):
    return kube.store.get(kinds.LEASE, "lead")["spec"]["holderIdentity"]


async def test_the_lead_passes_a_whole_duration_after_its_last_renewal(clock, election):
    kube, _, second = election

    def renew_for_a_minute():
        if clock.now <= 60:
            kube.store.put(kinds.LEASE, kube.store.get(kinds.LEASE, "lead"))

    clock.meanwhile = renew_for_a_minute
    await second.acquire()
    assert holder(kube) == "second"
    assert 75 < clock.now < 80


async def test_only_the_holder_releases_and_then_nobody_waits(clock, election):
    kube, first, second = election
    await second.release()
    assert holder(kube) == "first"
    await first.release()
    await second.acquire()
    assert (holder(kube), clock.now) == ("second", 0)


async def test_a_leader_that_cannot_renew_stops_before_another_may_start(clock, election):
    kube, first, _ = election
    get = kube.get

    async def failing(*arguments):
        if clock.now > 60:
            raise ApiError(0, "no answer")
        return await get(*arguments)

    kube.get = failing
    await first.hold()
    assert clock.now == 70  # It last renewed at 60.


async def test_a_lease_that_was_taken_between_read_and_write_is_not_overwritten(clock, election):
    kube, first, second = election
    await first.release()
    stale, get = [await kube.get(kinds.LEASE, "ns", "lead")], kube.get
    await first.acquire()

    async def behind(*arguments):
        return stale.pop() if stale else await get(*arguments)

    kube.get = behind
    await second.acquire()
    assert clock.now > 15
