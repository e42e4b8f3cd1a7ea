"""A hub that has lost the Secret with the CA and the seed of a database's copies."""

import asyncio

import pytest

from pilotage.api import federation, meta, mysql
from pilotage.kube import kinds, secrets
from tests.sim.federation.test_hub import DATABASE, begin, refuse, writable
from tests.sim.federation.world import HubWorld
from tests.sim.kubernetes.world import NAME

TRUST = f"{NAME}-federation-trust"
OTHER = secrets.data({"seed": "another"})


def data(api):
    return (api.get(kinds.SECRET, TRUST) or {}).get("data")


async def lose(world, status_too=False):
    """Stop the hub of a running database, delete its trust Secret, and return what that held."""
    await begin(world, DATABASE)
    old = data(world.api)
    world.stop_hub()
    world.api.delete(kinds.SECRET, TRUST)
    if status_too:
        world.api.remove(world.kind, NAME)
        world.put(world.kind, NAME, spec=DATABASE)
    return old


@HubWorld.played
async def test_it_is_taken_back_from_sites_that_agree(world):
    old = await lose(world)
    before = list(world.apis["b"].history[kinds.SECRET])
    world.start_hub()
    await world.until(lambda: data(world.api))
    await world.waits("Converged")
    assert (data(world.api), world.apis["b"].history[kinds.SECRET]) == (old, before)


@pytest.mark.parametrize("status_too", [False, True])
def test_none_is_made_for_a_new_site_while_those_that_have_it_are_unreachable(status_too):
    async def scenario(world):
        old = await lose(world, status_too)
        world.gates["a"].cut = world.gates["b"].cut = True
        world.join("c")
        world.edit(placement={"sites": ["c"]}, primarySite="c")
        world.start_hub()
        await asyncio.sleep(120)
        assert (data(world.api), data(world.apis["c"]), world.apis["c"].all(mysql.KIND)) == (None, None, [])
        world.gates["a"].cut = world.gates["b"].cut = False
        world.edit(placement={"sites": ["a", "b", "c"]}, primarySite="a")
        await world.waits("Converged")
        assert data(world.api) == data(world.apis["c"]) == old

    HubWorld().play(scenario)


@HubWorld.played
async def test_it_waits_for_a_site_that_may_have_a_later_one_and_still_closes_a_deposed_site(world):
    await lose(world)
    world.join("c")
    world.edit(placement={"sites": ["a", "b", "c"]})
    world.gates["c"].cut = True
    world.start_hub()
    assert f"lacks the Secret {TRUST}, and c cannot be asked" in await world.waits("TrustSecretMissing")
    world.databases["b"].promote()
    await asyncio.sleep(60)
    assert (writable(world), data(world.api)) == (["b"], None)


@HubWorld.played
async def test_sites_that_differ_are_named_and_the_users_choice_reaches_them(world):
    old = await lose(world)
    world.apis["b"].patch(kinds.SECRET, TRUST, {"data": OTHER})
    world.start_hub()
    assert "a, b have different ones" in await world.waits("TrustSecretMissing")
    world.put(kinds.SECRET, TRUST, data=old)
    await world.waits("Converged")
    assert data(world.apis["b"]) == old


@HubWorld.played
async def test_none_is_made_while_copies_run_that_were_made_with_the_old(world):
    await lose(world)
    for site in "ab":
        world.apis[site].delete(kinds.SECRET, TRUST)
    world.start_hub()
    assert "a cluster on a was made with it" in await world.waits("TrustSecretMissing")
    assert data(world.api) is None


@HubWorld.played
async def test_none_is_made_while_a_site_retains_the_identity_of_a_deleted_copy(world):
    metadata = {"name": "db-mysql-identity", "labels": {meta.CLUSTER: NAME}}
    world.apis["b"].create(kinds.SECRET, {"metadata": metadata, "data": OTHER})
    await begin(world, DATABASE, "TrustSecretMissing")
    assert ("a cluster on b was made with it" in world.why["message"], data(world.api)) == (True, None)


@HubWorld.played
async def test_nor_if_the_resource_is_no_longer_placed_on_that_site(world):
    metadata = {"name": "db-mysql-identity", "labels": {meta.CLUSTER: NAME}}
    world.apis["b"].create(kinds.SECRET, {"metadata": metadata, "data": OTHER})
    await begin(world, DATABASE | {"placement": {"sites": ["a"]}}, "TrustSecretMissing")
    assert ("a cluster on b was made with it" in world.why["message"], data(world.api)) == (True, None)


@HubWorld.played
async def test_a_new_database_waits_for_a_site_that_is_not_joined_yet(world):
    await begin(world, DATABASE | {"placement": {"sites": ["a", "c"]}}, "TrustSecretMissing")
    assert (data(world.api), world.apis["a"].all(mysql.KIND)) == (None, [])
    world.join("c")
    await world.waits("Converged")
    assert (writable(world), data(world.apis["c"])) == (["a"], data(world.api))


@HubWorld.played
async def test_a_hub_that_may_not_create_it_says_why(world):
    refuse(world.api, "create", lambda kind, _: kind == kinds.SECRET)
    await begin(world, DATABASE, "TrustSecretMissing")
    assert f"cannot create the Secret {TRUST}: a policy forbids it" in world.why["message"]


def leave_one_on_c(world):
    metadata = {"name": TRUST, "labels": {federation.COPY: federation.REFERENCED}}
    world.apis["c"].create(kinds.SECRET, {"metadata": metadata, "data": OTHER})


@HubWorld.played
async def test_it_is_not_taken_from_a_site_that_the_resource_is_not_on(world):
    leave_one_on_c(world)
    world.join("c")
    await begin(world, DATABASE, "TrustSecretMissing")
    assert ("only c has one" in world.why["message"], data(world.api)) == (True, None)


@HubWorld.played
async def test_a_site_that_joins_later_with_an_older_one_keeps_it(world):
    leave_one_on_c(world)
    await begin(world, DATABASE)
    world.join("c")
    world.edit(placement={"sites": ["a", "b", "c"]})
    await world.waits("TrustSecretDiffers")
    assert (data(world.apis["c"]), world.apis["c"].all(mysql.KIND)) == (OTHER, [])
    world.apis["c"].delete(kinds.SECRET, TRUST)
    await world.waits("Converged")
    assert data(world.apis["c"]) == data(world.api)


@HubWorld.played
async def test_a_rotation_on_the_hub_still_reaches_the_sites(world):
    await begin(world, DATABASE)
    rotated = world.api.patch(kinds.SECRET, TRUST, {"data": OTHER})["data"]
    await asyncio.sleep(30)
    assert (data(world.apis["a"]), data(world.apis["b"]), world.why["reason"]) == (
        rotated,
        rotated,
        "Converged",
    )
