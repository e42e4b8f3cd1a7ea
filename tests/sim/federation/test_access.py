"""The hub's rights on its sites, and the renewal of its tokens."""

import asyncio

import pytest

from pilotage.api import federation
from pilotage.federation import credentials, kubeconfig
from pilotage.kube import kinds, secrets
from tests.sim.federation.test_hub import begin
from tests.sim.federation.world import HubWorld, jwt
from tests.sim.kubernetes.world import NAME

JOIN = "`pilotage site join b --site-context CONTEXT`"


async def begin_with_grant(world, seconds=600):
    await world.grant("b", seconds)
    await begin(world)


def stored(world):
    return credentials.read(world.api.get(kinds.SECRET, "b"))


def put_kubeconfig(world, token):
    content = kubeconfig.write("https://b", b"", token)
    world.api.patch(kinds.SECRET, "b", {"data": secrets.data({federation.KUBECONFIG: content})})


@pytest.mark.parametrize(("asked", "longest"), [(600, 10**9), (86400, 600)])
def test_a_token_is_renewed_over_many_lives_and_no_resource_notices(asked, longest):
    async def scenario(world):
        gate = world.gates["b"]
        gate.longest = longest
        await begin_with_grant(world, asked)
        before = list(world.api.history[world.kind])
        await asyncio.sleep(1850)
        assert (len(gate.issued), stored(world).token) == (13, gate.issued[-1])
        assert world.api.history[world.kind] == before
        status = world.api.get(federation.SITE, "b")["status"]
        assert (status["tokenExpiresAt"], world.ready("b")["reason"]) == (
            stored(world).grant.expires_at,
            "Reached",
        )
        world.start_hub()
        world.edit(template={"spec": {"replicas": 4}})
        await world.waits("Converged")
        assert world.apis["b"].get(kinds.DEPLOYMENT, NAME)["spec"]["replicas"] == 4

    HubWorld().play(scenario)


@HubWorld.played
async def test_a_hub_that_was_down_past_its_tokens_life_says_what_to_do(world):
    await begin_with_grant(world)
    world.stop_hub()
    await asyncio.sleep(601)
    world.start_hub()
    message = await world.waits("TokenExpired")
    assert f"expired at {stored(world).grant.expires_at}" in message
    assert JOIN in message
    assert (world.ready("b")["status"], bool(world.apis["b"].get(kinds.DEPLOYMENT, NAME))) == ("False", True)
    await world.grant("b", 600)
    await world.waits("Converged")


@HubWorld.played
async def test_a_revoked_token_is_not_called_expired(world):
    await begin_with_grant(world)
    world.gates["b"].revoked = True
    assert f"no longer accepts the hub's token. Run {JOIN}" in await world.waits("SiteRefused")


@HubWorld.played
async def test_a_renewal_that_fails_is_reported_while_the_token_still_works_and_is_tried_again(world):
    await begin_with_grant(world)
    world.gates["b"].renews = False
    await asyncio.sleep(300)
    ready = world.ready("b")
    assert (ready["status"], ready["reason"], world.why["reason"]) == ("True", "TokenNotRenewed", "Converged")
    assert "cannot create resource serviceaccounts/token" in ready["message"]
    world.gates["b"].renews = True
    await asyncio.sleep(600)
    assert world.ready("b")["message"] == "The hub reaches this site."


@pytest.mark.parametrize("token", ["opaque", jwt(sub="system:serviceaccount:home:mine", exp=2**40)])
def test_a_users_kubeconfig_is_never_changed_even_in_a_secret_that_join_made(token):
    async def scenario(world):
        await begin_with_grant(world)
        put_kubeconfig(world, token)
        before = world.api.all(kinds.SECRET)
        await asyncio.sleep(700)
        assert (world.api.all(kinds.SECRET), len(world.gates["b"].issued)) == (before, 1)
        assert world.ready("b")["message"] == "The hub reaches this site."
        assert "tokenExpiresAt" not in world.api.get(federation.SITE, "b")["status"]

    HubWorld().play(scenario)


@HubWorld.played
async def test_a_grant_of_a_later_format_is_named_and_the_site_is_still_used(world):
    await begin_with_grant(world)
    world.api.patch(kinds.SECRET, "b", {"metadata": {"annotations": {credentials.GRANT: '{"format":2}'}}})
    await asyncio.sleep(30)
    assert (world.ready("b")["reason"], world.why["reason"]) == ("TokenNotRenewed", "Converged")
    assert "needs a newer Pilotage" in world.ready("b")["message"]


@HubWorld.played
async def test_a_permanent_token_works_with_a_remark_and_its_replacement_moves_nothing(world):
    put_kubeconfig(world, jwt(sub="system:serviceaccount:home:pilotage-hub"))
    await begin(world)
    assert f"never expires, and works in every namespace: run {JOIN}" in world.ready("b")["message"]
    before = [list(api.history[kinds.DEPLOYMENT]) for api in world.apis.values()]
    await world.grant("b", 600)
    await asyncio.sleep(30)
    assert (world.ready("b")["message"], world.why["reason"]) == ("The hub reaches this site.", "Converged")
    assert [api.history[kinds.DEPLOYMENT] for api in world.apis.values()] == before
    assert "SiteUnreachable" not in str(world.api.history[world.kind])


@HubWorld.played
async def test_a_secret_that_is_created_again_ends_no_connection_but_one_that_stays_away_does(world):
    await begin(world)
    secret, before = world.api.get(kinds.SECRET, "b"), list(world.api.history[world.kind])
    world.api.delete(kinds.SECRET, "b")
    await asyncio.sleep(20)
    world.put(kinds.SECRET, "b", data=secret["data"])
    await asyncio.sleep(100)
    assert world.api.history[world.kind] == before
    world.api.delete(kinds.SECRET, "b")
    assert "does not exist" in await world.waits("SiteRefused")


@HubWorld.played
async def test_a_namespace_that_a_site_refuses_holds_up_no_other_site_and_is_used_once_granted(world):
    world.gates["b"].admitted = set()
    await begin(world, reason="NamespaceNotGranted")
    assert JOIN in world.why["message"]
    assert [name for name, api in world.apis.items() if api.all(kinds.DEPLOYMENT)] == ["a"]
    assert world.ready("b")["status"] == "True"
    assert "does not admit the hub to the namespace default" in world.ready("b")["message"]
    world.gates["b"].admitted = {"default"}
    await world.waits("Converged")
    assert world.ready("b")["message"] == "The hub reaches this site."
    world.gates["b"].admitted = set()
    await world.waits("NamespaceNotGranted")
    assert [row["occupied"] for row in world.resource["status"]["sites"]] == [True, True]


@HubWorld.played
async def test_the_site_says_which_namespaces_it_lacks_and_which_it_has_too_many(world):
    await begin_with_grant(world)
    world.api.patch(federation.SITE, "b", {"spec": {"namespaces": ["default", "x", "y"]}})
    await asyncio.sleep(10)
    assert "does not admit the hub to the namespaces x, y:" in world.ready("b")["message"]
    assert world.why["reason"] == "Converged"
    world.api.patch(federation.SITE, "b", {"spec": {"namespaces": []}})
    await asyncio.sleep(10)
    remark = f"It still admits the hub to the namespace default: run {JOIN} to end that."
    assert world.ready("b")["message"] == f"The hub reaches this site. {remark}"


@HubWorld.played
async def test_only_what_a_resource_needs_is_watched_and_only_while_it_exists(world):
    await begin(world)
    assert +world.gates["b"].watches == {("default", kinds.DEPLOYMENT): 1}
    world.api.delete(world.kind, NAME)
    await asyncio.sleep(30)
    assert (world.resource, +world.gates["b"].watches) == (None, {})


@HubWorld.played
async def test_a_deleted_resource_does_not_wait_for_a_site_that_no_longer_lists_its_namespace(world):
    await begin(world)
    world.api.patch(federation.SITE, "b", {"spec": {"namespaces": []}})
    await world.waits("NamespaceNotAllowed")
    world.api.delete(world.kind, NAME)
    await asyncio.sleep(120)
    copies = [bool(world.apis[site].get(kinds.DEPLOYMENT, NAME)) for site in "ab"]
    assert (world.api.get(world.kind, NAME), copies) == (None, [False, True])
