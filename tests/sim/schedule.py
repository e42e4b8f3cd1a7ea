"""One schedule: a cluster, clients, a burst of faults, and then a time without any, in which it must heal."""

from pilotage.engines.mysql.gtid import GtidSet
from pilotage.engines.mysql.record import Record
from tests.sim import faults, invariants
from tests.sim.invariants import CLUSTER, Violation
from tests.sim.mysqld import Disk
from tests.sim.world import World

DEADLINE = 180  # Seconds to heal in. The longest backoff is 120.
QUIET = 4  # Seconds of health with no write to the record: more than the failover timeout.


def cluster(seed, size=None, new=False, trace=None, released=0.0):
    """Return a world with a cluster and clients. Unless it is new, it has just elected its first primary.

    `released` is the share of members that run the last release's pilot.
    """
    world = World(seed, trace)
    faults.scale(world, size or world.rng.choice([1, 2, 3, 3, 3, 3, 3, 3, 4, 5]))
    for member in world.members.values():
        member.released = bool(released) and world.random() < released
    if not new:
        _form(world)
    _clients(world)
    return world


def _form(world):
    names = tuple(world.members)
    for member in world.members.values():
        member.disk, member.run = Disk(world.unique(member.name), GtidSet.of(CLUSTER, 1)), world.unique("run")
        member.note(intact=True)
        member.come_up()
    first = world.members[world.rng.choice(names)]
    record = Record(epoch=2, voters=names, acks=len(names) // 2, formed=True)
    record = record.amended(primary=first.name, run=first.run, last=first.name, last_uuid=first.disk.uuid)
    world.api.store(record)
    world.ledger.named(record, first.disk.executed)
    for member in world.members.values():
        member.start_pilot()


def _clients(world):
    """Write to any server that allows it, as clients' connections outlive a change of routing."""
    for member in world.members.values():
        if member.mysqld and member.mysqld.writable:
            member.mysqld.client_writes()
    world.after(world.random() * (0.6 if world.faults_active else 3), _clients, world)


def inject(world, fault, member, seconds):
    world.log("FAULT", fault.__name__, member.name, f"{seconds:.2f} s")
    world.counts[fault.__name__] += 1
    fault(world, member, seconds)


def inject_faults(world, kinds=None, extra=()):
    """Inject a burst of faults. Each schedule favours a few kinds, so that they meet each other."""
    rng = world.rng
    kinds = kinds or (*rng.sample(faults.ALL, rng.randint(1, 4)), *rng.choice(faults.THEMES))
    kinds = (*kinds, *extra)
    world.api.flaky = rng.choice([0, 0, 0.3])
    world.run(0.2 + rng.random())
    end = 0
    for _ in range(rng.randint(1, 12)):
        record = world.api.record
        primary = world.members.get(record.last) if record else None
        if primary and primary.mysqld and rng.random() < 0.5:
            primary.mysqld.client_writes()
            world.run(rng.random() * world.latency)
        victim = primary if primary and rng.random() < 0.5 else rng.choice([*world.members.values()])
        seconds = rng.choice([0.5, 2, 5, 7]) * (0.5 + rng.random() / 2)
        inject(world, rng.choice(kinds), victim, seconds)
        end = max(end, world.now + seconds)
        _pause_between_faults(world)
    world.run(max(0, end - world.now))
    world.faults_active = False


def _pause_between_faults(world):
    """Let time pass. The pause often ends just as the record changes, when most is in flight."""
    version, end = world.api.version, world.now + world.rng.choice([0.03, 0.3, 1.5, 4]) * world.random()
    if world.random() < 0.5:
        return world.run(end - world.now)
    while version == world.api.version and world.events[0][0] < end:
        world.run_until(world.events[0][0])
    world.run(world.random() * world.latency * 4)


def settle(world):
    """Run until the cluster is healthy and quiet, or rightly waits for a person."""
    version, quiet, was_equal, hopeless = 0, 0, False, 0
    for _ in range(DEADLINE):
        problem = invariants.unsettled(world)
        if problem or version != world.api.version:
            version, quiet, was_equal = world.api.version, 0, False
        if not problem:
            quiet, was_equal = quiet + 1, was_equal or invariants.equal(world)
            if quiet > QUIET and was_equal:
                return "healed"
        hopeless = hopeless + 1 if problem and invariants.beyond_saving(world) else 0
        if hopeless > 2 * QUIET:
            return "waiting for a person"
        world.run(1)
    raise Violation(
        f"the cluster did not heal: {problem or 'GTID sets differ, or the record keeps changing'}"
    )


def run(seed, kinds=None, size=None, trace=None):
    """Play a schedule, and return the counts of what happened."""
    mixed = not kinds and seed % 5 == 1  # In the middle of an upgrade.
    world = cluster(seed, size, new=seed % 10 == 0, trace=trace, released=0.6 if mixed else 0)
    try:
        inject_faults(world, kinds, (faults.upgrade, faults.upgrade) if mixed else ())
        world.counts[settle(world)] += 1
    except invariants.Erased:
        world.counts["erased"] += 1
    except Violation:
        # The Lease was restored or lost while all who knew its latest state were away or erased.
        if not world.api.forked:
            raise
        world.counts["forked"] += 1
    return world.counts
