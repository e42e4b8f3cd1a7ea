"""A change of settings restarts a Java server only if it must, and then inside its pod."""

import asyncio

import pytest

from pilotage.engines.search.pilot import overrides
from pilotage.kube import kinds
from tests.sim.cassandra.world import RingWorld
from tests.sim.kubernetes import faults
from tests.sim.kubernetes.client import AFTER
from tests.sim.search.world import BASE, SearchWorld, pool
from tests.sim.test_maintenance import CLOSED

BUCKETS, WRITERS = "search.max_buckets", "thread_pool.write.size"


class Search(SearchWorld):
    dynamic, static = {BUCKETS: 7}, {WRITERS: 2}

    async def begin(self):
        await self.found(pool("n", 3, "master", "data"))

    def in_force(self):
        """Whether each server runs with the dynamic setting, and whether with the static one."""
        return {
            (
                self.cluster.persistent.get(BUCKETS, node.settings.get(BUCKETS)) == "7",
                WRITERS in node.settings,
            )
            for node in self.nodes
        }


class Ring(RingWorld):
    dynamic, static = {"read_request_timeout": "7s"}, {"concurrent_reads": 9}

    async def begin(self):
        await self.found({"name": "a", "replicas": 3})
        await self.settle()

    def in_force(self):
        def state(server):
            started = server.conf.orders.settings
            timeout = server.written.get("ReadRpcTimeout", started.get("read_request_timeout"))
            return timeout in (7000, "7s"), "concurrent_reads" in started

        return {*map(state, self.servers)}


both = pytest.mark.parametrize("new_world", [Search, Ring])


def uids(world):
    return {pod["metadata"]["uid"] for pod in world.api.all(kinds.POD)}


def restarted(world, before):
    return {name for name, run in world.kubelets.runs().items() if run != before[name]}


@both
def test_a_dynamic_setting_and_its_revert_restart_nothing(new_world):
    async def scenario(world):
        await world.begin()
        before = world.kubelets.runs()
        faults.at_every_write(world, AFTER)
        world.edit(config=world.dynamic)
        await world.settle()
        assert world.in_force() == {(True, False)}
        world.edit(config=None)
        await world.settle()
        assert (world.in_force(), restarted(world, before)) == ({(False, False)}, set())

    new_world().play(scenario)


@both
def test_a_static_setting_restarts_each_server_once_inside_its_pod(new_world):
    async def scenario(world):
        await world.begin()
        before = world.kubelets.runs()
        world.edit(config=world.static | world.dynamic)
        await world.settle()
        assert world.in_force() == {(True, True)}
        assert {*world.kubelets.runs().values()} == {(uid, starts + 1) for uid, starts in before.values()}
        assert world.events.count("RestartMember") == 3

    new_world().play(scenario)


@both
def test_outside_the_window_the_dynamic_part_of_an_edit_applies_and_the_rest_waits(new_world):
    async def scenario(world):
        await world.begin()
        before = world.kubelets.runs()
        world.edit(maintenance=CLOSED, config=world.dynamic)
        await world.settle()
        assert (world.in_force(), world.why["reason"]) == ({(True, False)}, "Converged")
        world.edit(config=None)
        await world.settle()
        world.edit(config=world.static | world.dynamic)
        await world.settle()
        assert (world.in_force(), world.why["reason"]) == ({(True, False)}, "AwaitingWindow")
        assert not restarted(world, before)
        world.edit(maintenance=None)
        await world.settle()
        assert world.in_force() == {(True, True)}

    new_world().play(scenario)


@both
def test_a_dynamic_setting_outlives_restarts(new_world):
    async def scenario(world):
        await world.begin()
        world.edit(config=world.dynamic)
        await world.settle()
        world.operate(restart={})
        await world.settle()
        assert world.in_force() == {(True, False)}

    new_world().play(scenario)


@both
def test_pods_with_the_last_releases_pilot_are_replaced(new_world):
    async def scenario(world):
        await world.begin()
        before = uids(world)
        for name in world.kubelets.runs():
            world.api.patch(
                kinds.POD, name, {"metadata": {"annotations": {"pilotage.dev/pilot-level": None}}}
            )
        world.edit(config=world.static)
        await world.settle()
        assert (world.in_force(), uids(world) & before) == ({(False, True)}, set())

    new_world().play(scenario)


def test_a_search_setting_that_differs_between_pools_restarts_the_pool():
    async def scenario(world):
        await world.found(pool("m", 1, "master"), pool("d", 2, "data"))
        before = world.kubelets.runs()
        world.change("d", config={BUCKETS: 7})
        await world.settle()
        assert restarted(world, before) == {f"{BASE}-d-0", f"{BASE}-d-1"}
        assert BUCKETS not in world.cluster.persistent

    SearchWorld().play(scenario)


def test_taking_out_a_setting_that_search_servers_started_with_restarts_them():
    async def scenario(world):
        await world.begin()
        world.edit(config=world.dynamic | world.static)
        await world.settle()
        before = world.kubelets.runs()
        world.edit(config={BUCKETS: None})
        await world.settle()
        assert (world.in_force(), len(restarted(world, before))) == ({(False, True)}, 3)

    Search().play(scenario)


def test_a_value_that_the_user_set_through_the_api_is_left_alone():
    async def scenario(world):
        await world.begin()
        world.users_settings[BUCKETS] = world.cluster.persistent[BUCKETS] = "9"
        for config in (world.dynamic, None):
            world.edit(config=config)
            await world.settle()
            assert world.cluster.persistent[BUCKETS] == "9"
            assert [node.settings.get(BUCKETS) for node in world.nodes] == [config and "7"] * 3

    Search().play(scenario)


def test_masters_that_have_no_quorum_get_new_settings():
    async def scenario(world):
        await world.begin()
        for ordinal in (0, 1):
            faults.crash_node(world, f"{BASE}-n-{ordinal}")
        faults.kill_pilot(world, f"{BASE}-n-2")
        await world.waits("NodeNotReady")
        world.edit(config=world.static)
        await world.until(lambda: world.in_force() == {(False, True)})

    Search().play(scenario)


def test_an_override_that_is_deleted_by_hand_comes_back():
    async def scenario(world):
        await world.begin()
        world.edit(config=world.dynamic)
        await world.settle()
        del world.cluster.persistent[BUCKETS]
        await world.until(lambda: world.in_force() == {(True, False)})

    Search().play(scenario)


def test_an_override_stays_until_the_servers_that_rely_on_it_have_restarted():
    async def scenario(world):
        await world.found(pool("m", 1, "master"), pool("d", 2, "data"))
        world.edit(config=world.dynamic, maintenance=CLOSED)
        await world.settle()
        world.change("d", config={BUCKETS: 8})
        await world.until(lambda: world.why["reason"] == "AwaitingWindow")
        await asyncio.sleep(10)
        assert world.cluster.persistent[BUCKETS] == "7"
        world.edit(maintenance=None)
        await world.settle()
        assert BUCKETS not in world.cluster.persistent
        assert sorted(node.settings[BUCKETS] for node in world.nodes) == ["7", "8", "8"]

    Search().play(scenario)


@both
def test_no_eviction_is_allowed_once_a_restart_in_the_pod_is_ordered(new_world):
    async def scenario(world):
        def note(kind, _, body, by):
            if kind == kinds.EVENT and body["reason"] == "RestartMember":
                budgets.append(world.api.all(kinds.BUDGET)[0]["spec"]["maxUnavailable"])

        await world.begin()
        budgets = []
        world.api.observers.append(note)
        world.edit(config=world.static)
        await world.settle()
        assert budgets == [0] * 3

    new_world().play(scenario)


def test_a_damaged_mark_is_named():
    async def scenario(world):
        await world.begin()
        world.cluster.persistent[overrides.MARK] = "{"
        world.edit(config=world.dynamic)
        await world.until(lambda: overrides.MARK in world.why["message"])
        await asyncio.sleep(5)
        del world.cluster.persistent[overrides.MARK]
        await world.settle()
        assert world.in_force() == {(True, False)}

    Search().play(scenario)


def test_new_roles_give_new_pods():
    """The Service selects pods by a label that follows their roles."""

    async def scenario(world):
        await world.found(pool("m", 1, "master"), pool("d", 2, "data"))
        before = uids(world)
        world.change("m", roles=["master", "ingest"])
        await world.settle()
        assert len(before - uids(world)) == 1

    SearchWorld().play(scenario)
