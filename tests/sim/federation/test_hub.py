"""The real hub, its links and its writers, over simulated sites."""

import asyncio

from pilotage.api import federation
from pilotage.controller import metrics
from pilotage.kube import kinds
from tests.sim.federation.world import HubWorld
from tests.sim.kubernetes.client import Client
from tests.sim.kubernetes.world import NAME
from tests.sweep.tables.others import FEDERATED_BASE


async def begin(world, spec=FEDERATED_BASE, sites="ab"):
    for name in sites:
        world.join(name)
    world.start_hub()
    world.put(world.kind, NAME, spec=spec)
    await world.waits("Converged")


def failed_reconciliations():
    [family] = metrics._durations.collect()
    [count] = (
        sample.value
        for sample in family.samples
        if sample.name.endswith("_count") and sample.labels == {"loop": "federation", "result": "failed"}
    )
    return count


def test_waiting_for_a_new_site_to_be_linked_is_no_failure_and_writes_nothing(monkeypatch):
    """The hub links a new Site only after its write of another's status, which is held up here."""
    patch, writing, answered = Client.patch, asyncio.Event(), asyncio.Event()

    async def slow_for_sites(client, kind, *arguments):
        if kind == federation.SITE:
            writing.set()
            await answered.wait()
        return await patch(client, kind, *arguments)

    async def scenario(world):
        await begin(world, sites="ab")
        monkeypatch.setattr(Client, "patch", slow_for_sites)
        world.api.patch(federation.SITE, "a", {"spec": {"namespaces": ["default", "other"]}})
        await writing.wait()
        failures, writes = failed_reconciliations(), world.writes
        world.join("c")
        await asyncio.sleep(1)
        world.edit(placement={"sites": ["a", "c"]})
        await asyncio.sleep(2)
        assert (failed_reconciliations(), world.writes) == (failures, writes)
        answered.set()
        await world.until(lambda: world.apis["c"].get(kinds.DEPLOYMENT, NAME), patience=2)

    HubWorld().play(scenario)
