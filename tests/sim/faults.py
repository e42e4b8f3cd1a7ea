"""What can go wrong. Each fault takes the world, a victim, and how long it lasts."""

from pilotage.engines.mysql.orders import Handover
from pilotage.engines.mysql.protocol.facts import Notes
from tests.sim import api
from tests.sim.member import Member
from tests.sim.mysqld import BAD_DATA, BAD_RELAY_LOG, HICCUP

NAMES = ("a", "b", "c", "d", "e")
TRAFFIC = ("signal", "binlog")


def crash_mysqld(world, member, seconds):
    member.kill_mysqld()


def freeze_mysqld(world, member, seconds):
    def thaw():
        mysqld.frozen_at = None
        world.resume()
        member.wake()

    if mysqld := member.mysqld:
        mysqld.frozen_at = world.now
        world.after(seconds, thaw)


def crash_pilot(world, member, seconds):
    member.end_pilot(seconds)


def crash_pilots_mid_step(world, member, seconds):
    """Crash pilots within the steps that another fault sets off."""
    for other in world.members.values():
        if other.pilot and world.random() < 0.6:
            other.pilot.crash_after = world.rng.randrange(24)
    world.rng.choice([crash_mysqld, switch_over])(world, member, seconds)


def pause_pilot(world, member, seconds):
    """Stop the pilot for a while, as mysqld goes on without it."""
    if member.pilot:
        member.pilot.paused_until = world.now + seconds


def _paths(senders, receivers, traffic=TRAFFIC):
    return [(one, other, kind) for one in senders for other in receivers if one != other for kind in traffic]


def isolate(world, member, seconds):
    me = [member.name]
    world.cut([*_paths(me, NAMES), *_paths(NAMES, me), api.path(member.name)], seconds)


def partition(world, member, seconds):
    side = [name for name in NAMES if name == member.name or world.random() < 0.3]
    rest = [name for name in NAMES if name not in side]
    world.cut(_paths(side, rest) + _paths(rest, side), seconds)


def cut_one_way(world, member, seconds):
    ends = [[member.name], [name for name in NAMES if world.random() < 0.6]]
    world.rng.shuffle(ends)
    world.cut(_paths(*ends, world.rng.choice([TRAFFIC, ["signal"], ["binlog"]])), seconds)


def starve_replicas(world, member, seconds):
    """Cut some replicas off from the binlog, while their signals still get through."""
    world.cut(_paths(NAMES, [name for name in NAMES if world.random() < 0.5], ["binlog"]), seconds)


def drop_links(world, member, seconds):
    if member.mysqld:
        member.mysqld.drop_followers()


def _slow(world, paths, seconds):
    for path in paths:
        world.slow[path] = world.random() * 2.5
        world.after(seconds, world.slow.pop, path, None)


def slow_network(world, member, seconds):
    _slow(world, _paths([member.name], NAMES) + _paths(NAMES, [member.name]), seconds)


def slow_watches(world, member, seconds):
    _slow(world, [api.path(name) for name in NAMES if world.random() < 0.6], seconds)


def cut_api(world, member, seconds):
    world.cut([api.path(member.name)], seconds)


def stop_api(world, member, seconds):
    world.cut([api.path(name) for name in NAMES], seconds)


def cut_power(world, member, seconds):
    member.cut_power(seconds)


def blackout(world, member, seconds):
    """Cut the power of every member."""
    for other in world.members.values():
        other.cut_power(seconds * world.random())
    member.cut_power(seconds)


def lose_volume(world, member, seconds):
    member.cut_power(seconds)
    member.disk, member.notes = None, Notes()


def delete_pod(world, member, seconds):
    if member.pilot and member.pilot.leaving is None:
        member.pilot.leaving = world.now
        member.wake()


def upgrade(world, member, seconds):
    member.upgrading = True
    delete_pod(world, member, seconds)


def large_commit(world, member, seconds):
    if member.mysqld and member.mysqld.writable:
        member.mysqld.block(seconds, moving=True)
        member.mysqld.client_writes()


def restore_snapshot(world, member, seconds):
    """Once in a schedule, a volume goes back to what it is now, under a new pod on the same node."""

    if not world.counts["lose_volume"]:
        world.counts["lose_volume"] += 1
        world.after(seconds, member.restore, member.snapshot(), world.random())


def switch_over(world, member, seconds):
    if record := world.api.record:
        to = world.rng.choice(["", *world.members])
        order = Handover(id=world.unique("handover"), epoch=record.epoch, to=to, patience=seconds // 2)
        world.api.order(handover=order)


def break_applier(world, member, seconds):
    if member.disk and member.disk.channel:
        member.disk.damage = world.rng.choice([HICCUP, BAD_RELAY_LOG, BAD_DATA])


def purge_binlogs(world, member, seconds):
    if member.disk:
        member.disk.purge()


def resize(world, member, seconds):
    scale(world, world.rng.randint(1, len(NAMES)))


def scale(world, size):
    voters = NAMES[:size]
    for name in voters:
        if name not in world.members:
            world.members[name] = Member(world, name)
            world.after(world.random() * 0.3, world.members[name].start_pilot)
    world.api.order(voters=voters, members=tuple(sorted(world.members)))


def lose_lease(world, member, seconds):
    """Delete the Lease, or restore it from a backup."""
    backups = [record for record in world.api.history if record and record.epoch]
    if backups and world.random() < 0.5:
        world.api.restore(world.rng.choice(backups))
    else:
        world.api.store(None)


ALL = (
    *(
        crash_mysqld,
        freeze_mysqld,
        crash_pilot,
        crash_pilots_mid_step,
        pause_pilot,
        cut_power,
        blackout,
        lose_volume,
    ),
    *(isolate, partition, cut_one_way, starve_replicas, drop_links, slow_network),
    *(slow_watches, cut_api, stop_api, lose_lease),
    *(delete_pod, switch_over, break_applier, purge_binlogs, resize, large_commit),
)

# Faults that are dangerous together: lag, and then something that needs what lags.
CRASHES = (starve_replicas, crash_mysqld, crash_pilot)
SPLITS = (starve_replicas, pause_pilot, isolate, cut_one_way, slow_watches)
LOST_STATE = (starve_replicas, blackout, cut_power, lose_volume)
RESIZES = (resize, resize, starve_replicas, cut_api, crash_pilot)
RECORDS = (lose_lease, resize, slow_watches, slow_network, crash_pilot)
SNAPSHOTS = (
    restore_snapshot,
    restore_snapshot,
    starve_replicas,
    crash_mysqld,
    crash_pilot,
    isolate,
    delete_pod,
)
THEMES = ((), (), (), CRASHES, SPLITS, LOST_STATE, RESIZES, RECORDS)
