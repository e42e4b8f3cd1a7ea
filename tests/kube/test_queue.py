"""The work queue's order, back-off and handling of slow keys."""

import asyncio
from unittest.mock import Mock

from pilotage.kube.queue import SLOW, WorkQueue
from tests.sim.kubernetes.clock import VirtualLoop


async def drain(queue):
    queue.add("end")
    keys = []
    while (key := await queue.take()) != "end":
        keys.append(key)
    queue.done("end")
    return keys


async def test_a_key_is_queued_once():
    queue = WorkQueue()
    for key in "abab":
        queue.add(key)
    assert await drain(queue) == ["a", "b"]


async def test_a_key_that_changes_during_its_work_comes_back_only_after_it():
    queue = WorkQueue()
    queue.add("a")
    await queue.take()
    queue.add("a")
    assert await drain(queue) == []
    queue.done("a", requeue_after=3600)
    assert await drain(queue) == ["a"]


async def test_a_key_comes_back_unprompted_only_if_asked_to():
    queue = WorkQueue()
    for key, again in (("once", None), ("again", 0)):
        queue.add(key)
        queue.done(await queue.take(), again)
    assert await asyncio.wait_for(queue.take(), 20) == "again"
    assert await drain(queue) == []


async def test_failures_back_off_up_to_a_limit_and_a_success_resets_them(monkeypatch):
    queue, later = WorkQueue(), Mock()
    monkeypatch.setattr(asyncio.get_running_loop(), "call_later", later)
    for end in [queue.failed] * 12 + [queue.done, queue.failed]:
        queue.add("a")
        end(await queue.take())
    pauses = [call.args[0] for call in later.call_args_list]
    assert pauses[:3] == [0.2, 0.4, 0.8]
    assert pauses[-2:] == [30, 0.2]
    assert later.return_value.cancel.call_count == 12


async def test_a_key_that_has_rested_goes_before_busy_ones():
    queue = WorkQueue()
    for key in ("quiet", "busy", "busier"):
        queue.add(key)
        queue.done(await queue.take(), 3600)
    for key in ("new", "busier", "busy", "quiet"):
        queue.add(key)
    assert await drain(queue) == ["quiet", "busy", "busier", "new"]


def test_slow_work_holds_up_the_rest_once_and_never_again():
    async def scenario():
        queue, loop, waited = WorkQueue(), asyncio.get_running_loop(), []

        async def work(key):
            if key != "quick":
                await asyncio.sleep(100)
                raise TimeoutError
            waited.append(loop.time() - asked)

        serving = asyncio.create_task(queue.serve(work, 2))
        for key in range(6):
            queue.add(key)
        for _ in range(30):
            asked = loop.time()
            queue.add("quick")
            await asyncio.sleep(17)
        serving.cancel()
        return waited

    with asyncio.Runner(loop_factory=VirtualLoop) as runner:
        assert runner.run(scenario()) == [3 * SLOW] + [0] * 29
