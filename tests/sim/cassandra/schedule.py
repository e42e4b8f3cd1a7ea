"""Random spec edits, operations and faults.

Then the faults stop, a bad spec is fixed, and the ring must settle.
"""

from tests.sim.cassandra.gossip import KEYSPACE
from tests.sim.cassandra.server import BAD_SETTING
from tests.sim.cassandra.world import RingWorld, pod, pool
from tests.sim.kubernetes import faults
from tests.sim.kubernetes.pooled import NOWHERE


def resize(world):
    world.resize("a", world.random.randint(3, 5))


def add_a_datacenter(world):
    first = world.resource["spec"]["nodePools"][0]
    world.edit(
        nodePools=[first, pool("b", world.random.randint(1, 2), datacenter="dc2")],
        datacenters=[{"name": "dc2", "replication": {KEYSPACE: 1}}],
    )


def remove_the_datacenter(world):
    first = world.resource["spec"]["nodePools"][0]
    world.edit(nodePools=[first], datacenters=[{"name": "dc2", "replication": {KEYSPACE: 0}}])


def configure(world):
    world.edit(config={"concurrent_reads": world.random.randint(4, 6)})


def configure_live(world):
    world.edit(config={"compaction_throughput": world.random.choice(("1MiB/s", "2MiB/s", None))})


def upgrade(world):
    world.edit(version="5.0")


def break_the_spec(world):
    world.edit(
        **world.random.choice(({"config": {BAD_SETTING: 1}}, {"podTemplate": NOWHERE}, {"stopped": True}))
    )


def fix_the_spec(world):
    world.edit(config={BAD_SETTING: None}, podTemplate=None, stopped=None, repair={"schedule": ""})


def repair(world):
    world.edit(repair={"schedule": "* * * * *"})


def restart(world):
    world.operate(restart={})


def lose_or_replace(world):
    """Lose or replace a volume, once in a run: a quorum's writes outlive the loss of one and no more."""
    if not any("loses its volume" in line or "'replace'" in line for line in world.story):
        name = pod(world.random.randrange(3))
        if world.soon():
            world.lose_volume(name)
        else:
            world.operate(replace={"member": name})


EDITS = (
    resize,
    resize,
    add_a_datacenter,
    remove_the_datacenter,
    configure,
    configure_live,
    upgrade,
    break_the_spec,
    fix_the_spec,
    repair,
    restart,
    lose_or_replace,
)


async def _scenario(world):
    choose = world.random.choice
    await world.found(pool("a", choose((3, 4))), version=choose(("4.1", "5.0", "5.0")))
    world.streaming = choose((2, 4, 12))
    await faults.storm(world, EDITS, 30)
    fix_the_spec(world)
    await world.settle()


def run(seed):
    return RingWorld(seed).play(_scenario)
