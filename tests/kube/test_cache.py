import asyncio

import pytest

from pilotage.kube import kinds
from pilotage.kube.cache import Cache
from pilotage.kube.client import ApiError
from tests.kube.fakes import Scripted, thing, until


@pytest.fixture
async def watching():
    tasks = []

    async def start(*listings):
        kube, changes = Scripted(*listings), []
        cache = Cache(
            kube, kinds.POD, lambda body: int(body["n"]), changes.append, group=lambda body: body.get("of")
        )
        tasks.append(asyncio.create_task(cache.run()))
        await asyncio.wait_for(cache.synced.wait(), 20)
        return kube, cache, changes

    yield start
    for task in tasks:
        task.cancel()


async def test_after_410_it_lists_again_and_drops_what_went_meanwhile(watching):
    kube, cache, _ = await watching(
        ([thing("a", 1, n=1), thing("b", 2, n=2)], "2"), ([thing("b", 8, n=3)], "9")
    )
    await kube.send(ApiError(410, "too old"))
    await until(lambda: kube.watched_from == ["2", "9"])
    assert cache.group() == {"b": 3}


async def test_after_silence_it_resumes_from_the_last_bookmark(watching):
    kube, cache, _ = await watching(([thing("a", 1, n=1)], "1"))
    await kube.send(("BOOKMARK", {"metadata": {"resourceVersion": "7"}}), ApiError(0, "no answer"))
    await until(lambda: kube.watched_from == ["1", "7"])
    assert cache.group() == {"a": 1}


async def test_an_undecodable_object_disturbs_no_other(watching):
    kube, cache, _ = await watching(([thing("bad", 1, n="x"), thing("good", 2, n=1)], "2"))
    await kube.send(("ADDED", thing("worse", 3)), ("MODIFIED", thing("good", 4, n=2)))
    assert cache.group() == {"good": 2}
    await kube.send(("MODIFIED", thing("bad", 5, n=5)))
    assert cache.group() == {"good": 2, "bad": 5}


async def test_a_watch_that_is_behind_never_undoes_a_write(watching):
    kube, cache, _ = await watching(([thing("a", 8, n=1)], "8"))
    cache.put(thing("a", 11, n=3))
    await kube.send(("MODIFIED", thing("a", 9, n=2)), ("DELETED", thing("a", 10, n=2)))
    assert cache.group() == {"a": 3}
    await kube.send(("DELETED", thing("a", 12, n=3)))
    assert cache.group() == {}


async def test_only_a_change_of_interest_is_told_and_a_move_tells_both_groups(watching):
    kube, cache, changes = await watching(([thing("a", 1, n=1, of="x")], "1"))
    await kube.send(("MODIFIED", thing("a", 2, n=1, of="x")))
    assert changes == ["x"]
    await kube.send(("MODIFIED", thing("a", 3, n=1, of="y")))
    assert changes == ["x", "x", "y"]
    assert (cache.group("x"), cache.group("y")) == ({}, {"a": 1})


async def test_a_late_answer_does_not_bring_a_deleted_object_back(watching):
    kube, cache, _ = await watching(([thing("a", 1, n=1)], "1"))
    await kube.send(("MODIFIED", thing("a", 2, n=2)), ("DELETED", thing("a", 3, n=2)))
    cache.put(thing("a", 2, n=2))
    assert cache.group() == {}
