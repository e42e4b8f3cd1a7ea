"""Promoting a MySQL cluster that follows a source."""

from tests.sim.mysql.world import SPEC, MySQLWorld


@MySQLWorld.played
async def test_a_forced_promotion_overtakes_a_planned_one_that_waits_for_its_source(world):
    await world.create(SPEC | {"replicaOf": {"host": "source", "credentialsSecret": "mover"}})
    planned = world.operate(promote={"lossless": True})
    assert "the source is read-only" in await world.waits("Promoting")
    forced = world.operate(promote={})
    await world.settle()
    assert (forced()["phase"], planned()["phase"]) == ("Succeeded", "Failed")
    assert "nothing to promote" in planned()["message"]
    replication = world.resource["status"]["replication"]
    assert (replication["role"], replication["epoch"], world.events.count("Promoted")) == ("Writable", 1, 1)
    assert [pilot.orders.source or pilot.orders.promotion for pilot in world.pilots.values()] == [None] * 3
