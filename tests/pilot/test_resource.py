import asyncio

import pytest

from pilotage.api.pilot import PilotStatus
from pilotage.pilot import resource as module
from tests.kube.fakes import Scripted, thing, until
from tests.pilot.pods import environment


def pilot(version, cluster_id="id", generation=1, **fields):
    body = thing(
        "a", version, spec={"clusterID": cluster_id, "tls": {"name": "t", "revision": "1"}}, **fields
    )
    body["metadata"] |= {"uid": f"of-{cluster_id}", "generation": generation}
    return body


@pytest.fixture
async def opened(monkeypatch):
    monkeypatch.setattr(module, "QUIET", 0.001)
    monkeypatch.setattr(module, "MAX_DELAY", 0.005)
    kube, news = Scripted(([], "1")), []
    resource = module.PilotResource(
        kube, environment("a"), lambda: news.append(resource.pilot.metadata.generation)
    )
    task = asyncio.create_task(resource.run())
    yield kube, resource, news
    task.cancel()


async def test_another_clusters_pilot_gives_no_orders_and_gets_no_report(opened, caplog):
    kube, resource, news = opened
    resource.report(PilotStatus(state="Starting"))
    await kube.send(("ADDED", pilot(2, "other")))
    await until(lambda: "Refusing the Pilot a" in caplog.text)
    assert (resource.pilot, news) == (None, [])
    await kube.send(("MODIFIED", pilot(3)))
    await until(lambda: kube.applied)
    assert kube.applied[0]["metadata"]["uid"] == "of-id"
    assert kube.applied[0]["status"] == {"podUID": "uid-a", "state": "Starting"}


async def test_only_new_orders_are_news_and_the_last_ones_stand(opened):
    kube, resource, news = opened
    await kube.send(
        ("ADDED", pilot(2)),
        ("MODIFIED", pilot(3, status={"state": "Serving"})),
        ("MODIFIED", pilot(4, generation=2)),
        ("DELETED", pilot(5, generation=2)),
        ("ADDED", pilot(6, "other", generation=9)),
    )
    assert (news, resource.pilot.metadata.generation) == ([1, 2], 2)
