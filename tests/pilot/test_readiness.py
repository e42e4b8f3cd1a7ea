import asyncio

from pilotage.pilot import readiness


def test_a_server_that_restarts_in_its_pod_waits_until_the_kubelet_has_seen_it_unready(monkeypatch):
    monkeypatch.setattr(readiness, "LINGER", 0)

    async def scenario():
        pod = readiness.Readiness()
        pod.ready = True
        assert pod.probe()
        leaving = asyncio.create_task(pod.leave_service(None))
        for _ in range(2):
            assert not (await asyncio.wait([leaving], timeout=0.01))[0]
            assert not pod.probe()
        await leaving

    asyncio.run(scenario())


def test_a_pod_that_was_never_in_the_service_does_not_wait(monkeypatch):
    monkeypatch.setattr(readiness, "LINGER", 3600)
    asyncio.run(asyncio.wait_for(readiness.Readiness().leave_service(0.0), 5))


def test_a_terminating_pod_waits_for_no_probe(monkeypatch):
    monkeypatch.setattr(readiness, "PROBE_PATIENCE", 3600)
    pod = readiness.Readiness()
    pod.ready = True
    pod.probe()
    asyncio.run(asyncio.wait_for(pod.leave_service(readiness.LINGER), 5))
    assert not pod.probe()
