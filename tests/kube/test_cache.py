"""The watch cache, against scripted lists and events."""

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


async def test_only_a_changed_value_notifies_and_a_move_notifies_both_groups(watching):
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


async def relisted(kube, cache, meanwhile, *pages):
    """Return the cache's objects after a new list, during which the writes in `meanwhile` are answered."""

    async def slow_pages(*_):
        for body in meanwhile:
            cache.put(body)
        for page in pages:
            yield page

    kube.pages = slow_pages
    await kube.send(ApiError(410, "too old"))
    await until(lambda: len(kube.watched_from) == 2)
    return cache.group()


async def test_a_list_never_undoes_a_write_that_came_after_it_began(watching):
    kube, cache, _ = await watching(([thing("a", 1, n=1), thing("b", 2, n=1)], "2"))
    written = [thing("a", 10, n=2), thing("b", 11, n=2), thing("c", 12, n=2)]
    found = await relisted(kube, cache, written, ([], "9"), ([thing("a", 1, n=1)], "9"))
    assert found == {"a": 2, "b": 2, "c": 2}


async def test_a_list_drops_what_was_written_and_deleted_while_it_waited(watching):
    kube, cache, _ = await watching(([thing("a", 1, n=1)], "1"))
    assert await relisted(kube, cache, [thing("a", 4, n=2), thing("b", 5, n=2)], ([], "9")) == {}


async def test_a_list_takes_versions_back_after_a_restore_of_etcd(watching):
    kube, cache, _ = await watching(([thing("a", 7, n=2), thing("b", 8, n=2)], "8"))
    assert await relisted(kube, cache, [], ([thing("a", 1, n=1)], "2")) == {"a": 1}
