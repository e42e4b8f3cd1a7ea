"""Random spec edits, operations and faults. Then the faults stop, a bad spec is fixed, and it must settle."""

from pilotage.cluster.plan import records
from pilotage.kube import kinds
from tests.sim.kubernetes import faults
from tests.sim.kubernetes.pooled import NOWHERE
from tests.sim.search.node import BAD_SETTING
from tests.sim.search.world import BASE, SearchWorld, pool


def layout(choose):
    """Return random pools, with at least two data nodes, so that every drain can end."""
    if choose((True, False)):
        return [pool(choose("ab"), choose((2, 3, 3, 4)), "master", "data")]
    return [
        pool(choose("mmn"), choose((1, 2, 3, 3)), "master"),
        pool(choose("dde"), choose((2, 3, 4)), "data"),
    ]


def resize(world):
    node_pool = world.random.choice(world.resource["spec"]["nodePools"])
    world.change(
        node_pool["name"], replicas=world.random.randint(2 if "data" in node_pool["roles"] else 1, 4)
    )


def rearrange(world):
    world.edit(nodePools=layout(world.random.choice))


def revert(world):
    specs = [body["spec"] for _, body in world.api.history[world.kind]]
    earlier = [spec["nodePools"] for spec in specs if spec["nodePools"] != specs[-1]["nodePools"]]
    world.edit(nodePools=(earlier or [specs[-1]["nodePools"]])[-1])


def configure(world):
    world.edit(config={"thread_pool.write.size": world.random.randint(1, 3)})


def configure_live(world):
    world.edit(config={"search.max_buckets": world.random.choice((1, 2, None))})


def upgrade(world):
    world.edit(version="3.5.0")


def break_spec(world):
    world.edit(
        **world.random.choice(({"config": {BAD_SETTING: 1}}, {"podTemplate": NOWHERE}, {"stopped": True}))
    )


def fix_spec(world):
    world.edit(config={BAD_SETTING: None}, podTemplate=None, stopped=None)


def restart(world):
    world.operate(restart={})


def replace(world):
    world.operate(replace={"member": world.random.choice(world.members)})


def delete_record(world):
    if world.served:  # Before that, nothing tells a new cluster from one that has lost its masters.
        world.tell("fault: the record is deleted")
        world.api.delete(kinds.CONFIG_MAP, records.name(BASE))


EDITS = (
    resize,
    resize,
    rearrange,
    revert,
    revert,
    configure,
    configure_live,
    upgrade,
    break_spec,
    fix_spec,
    restart,
    replace,
    delete_record,
)


async def _scenario(world):
    choose = world.random.choice
    if choose(range(6)):
        await world.found(*layout(choose), indices=choose(({"replicated": 1}, {"replicated": 1, "bare": 0})))
    else:
        world.declare(*layout(choose))
    world.copying, world.recovering = choose((1, 3, 15)), choose((1, 8))
    await faults.storm(world, EDITS, 40)
    fix_spec(world)
    await world.until(lambda: world.why["status"] == "True" or "list it again" in world.why["message"])
    if world.why["status"] != "True":
        await _relist(world)
    await world.settle()


async def _relist(world):
    """List the pools that still exist in the spec again, until the cluster settles.

    A pool that was taken out keeps the spec that it had, even a bad one.
    """
    wanted = world.resource["spec"]["nodePools"]
    latest = {
        node_pool["name"]: node_pool
        for _, body in world.api.history[world.kind]
        for node_pool in body["spec"]["nodePools"]
    }
    world.edit(
        nodePools=[
            node_pool
            for name, node_pool in latest.items()
            if world.api.get(kinds.STATEFUL_SET, f"{BASE}-{name}")
        ]
    )
    await world.settle()
    world.edit(nodePools=wanted)


def run(seed):
    return SearchWorld(seed).play(_scenario)
