"""The real hub, its links and its writers, over simulated sites."""

import asyncio

from pilotage.api import federation, mysql, operation
from pilotage.controller import metrics
from pilotage.federation import kubeconfig
from pilotage.kube import kinds
from pilotage.kube.client import ApiError
from tests.sim.federation.world import HubWorld
from tests.sim.kubernetes.client import Client
from tests.sim.kubernetes.world import NAME
from tests.sweep.tables.others import FEDERATED_BASE, MYSQL

DATABASE = {"template": MYSQL, "placement": {"sites": ["a", "b"]}, "primarySite": "a"}


async def begin(world, spec=FEDERATED_BASE, reason="Converged"):
    for name in "ab":
        world.join(name)
    world.start_hub()
    world.put(world.kind, NAME, spec=spec)
    await world.waits(reason)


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
        await begin(world)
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


def writable(world):
    return [name for name, site in world.databases.items() if site.writable]


def refuse(api, verb, applies):
    """Have a site's API server reject the writes of which `applies(kind, body)` is true."""
    write = getattr(api, verb)

    def admit(kind, body, *arguments, **options):
        if applies(kind, body):
            raise ApiError(403, "a policy forbids it")
        return write(kind, body, *arguments, **options)

    setattr(api, verb, admit)


@HubWorld.played
async def test_a_deposed_site_is_closed_though_it_refuses_the_template(world):
    await begin(world, DATABASE)
    refuse(world.apis["a"], "apply", lambda _, body: body.get("spec", {}).get("replicas") == 5)
    world.edit(overrides=[{"site": "a", "patch": [{"op": "add", "path": "/spec/replicas", "value": 5}]}])
    assert "a policy forbids it" in await world.waits("SiteRefuses")
    world.databases["b"].promote()
    await asyncio.sleep(60)
    assert (writable(world), world.apis["a"].get(mysql.KIND, NAME)["spec"]["replicas"]) == (["b"], 3)


@HubWorld.played
async def test_a_template_with_replica_of_is_invalid_and_a_deposed_site_is_still_closed(world):
    await begin(world, DATABASE)
    world.edit(template={"spec": {"replicaOf": {"host": "elsewhere", "credentialsSecret": "mover"}}})
    assert "the hub says which site follows which" in await world.waits("InvalidSpec")
    world.databases["b"].promote()
    await asyncio.sleep(60)
    assert (writable(world), world.why["reason"]) == (["b"], "InvalidSpec")


@HubWorld.played
async def test_a_move_says_that_its_site_refuses_the_promotion(world):
    await begin(world, DATABASE)
    refuse(world.apis["b"], "create", lambda kind, _: kind == operation.KIND)
    world.edit(primarySite="b")
    await asyncio.sleep(400)
    assert "The site refuses the DatabaseOperation db-promote-1" in world.why["message"]
    assert "a policy forbids it" in world.why["message"]


@HubWorld.played
async def test_a_move_says_why_its_promotion_failed_and_asks_again_once_that_is_deleted(world):
    await begin(world, DATABASE)
    site, world.databases["b"].cut = world.apis["b"], True
    world.edit(primarySite="b")
    await world.until(lambda: site.all(operation.KIND))
    [name] = site.objects[operation.KIND]
    site.patch(operation.KIND, name, {"status": {"phase": "Failed", "message": "No source."}}, "status")
    await asyncio.sleep(700)
    assert f"No source. Delete the DatabaseOperation {name} there, to try again." in world.why["message"]
    site.delete(operation.KIND, name)
    world.databases["b"].cut = False
    await world.waits("Converged")
    assert writable(world) == ["b"]


async def clash_on_b(world):
    spec = FEDERATED_BASE["template"]["spec"] | {"replicas": 7}
    world.apis["b"].create(kinds.DEPLOYMENT, {"metadata": {"name": NAME}, "spec": spec})
    await begin(world, reason="NameClash")


@HubWorld.played
async def test_a_hub_that_restarts_never_takes_a_foreign_object_for_its_copy(world):
    await clash_on_b(world)
    history = world.api.history[world.kind]
    before = len(history) - 1
    world.start_hub()
    await asyncio.sleep(60)
    rows = (body["status"]["sites"][1] for _, body in history[before:])
    assert {(row["name"], row["reason"], row.get("occupied", False)) for row in rows} == {
        ("b", "NameClash", False)
    }


@HubWorld.played
async def test_a_clash_ends_when_the_object_is_labelled_as_that_sites_copy(world):
    await clash_on_b(world)
    labels = {federation.COPY: "copy", federation.SITE_LABEL: "b"}
    world.apis["b"].patch(kinds.DEPLOYMENT, NAME, {"metadata": {"labels": labels}})
    await world.waits("Converged")
    assert world.apis["b"].get(kinds.DEPLOYMENT, NAME)["spec"]["replicas"] == 1


@HubWorld.played
async def test_a_second_site_for_one_kubernetes_cluster_leaves_the_copy_of_the_first_alone(world):
    await begin(world)
    history = world.apis["a"].history[kinds.DEPLOYMENT]
    before = list(history)
    world.put(federation.SITE, "twin", spec={"kubeconfigSecret": "a", "namespaces": ["default"]})
    await asyncio.sleep(30)
    assert (history, world.why["reason"]) == (before, "Converged")
    world.edit(placement={"sites": ["a", "b", "twin"]})
    await asyncio.sleep(30)
    assert (history, world.why["reason"]) == (before, "NameClash")


def test_a_site_whose_copies_cannot_be_listed_holds_up_no_other(monkeypatch):
    pages = Client.pages

    async def scenario(world):
        def failing_on_b(client, kind, *arguments, **selectors):
            if client.store is world.apis["b"] and kind == kinds.DEPLOYMENT:
                raise ApiError(500, "the list timed out")
            return pages(client, kind, *arguments, **selectors)

        monkeypatch.setattr(Client, "pages", failing_on_b)
        await begin(world, reason="SiteUnreachable")
        assert [name for name, api in world.apis.items() if api.all(kinds.DEPLOYMENT)] == ["a"]
        assert "its copies cannot be listed" in str(world.api.get(federation.SITE, "b")["status"])

    HubWorld().play(scenario)


def test_an_unforeseen_error_of_one_site_is_not_quoted_and_does_not_end_the_hub(monkeypatch):
    read = kubeconfig.read

    def failing_for_b(content):
        if b"https://b" in content:
            raise KeyError("t0ken")
        return read(content)

    async def scenario(world):
        await begin(world, reason="SiteRefused")
        [ready] = world.api.get(federation.SITE, "b")["status"]["conditions"]
        assert ready["message"] == "The Site b cannot be used: KeyError."
        assert world.apis["a"].get(kinds.DEPLOYMENT, NAME)

    monkeypatch.setattr(kubeconfig, "read", failing_for_b)
    HubWorld().play(scenario)
