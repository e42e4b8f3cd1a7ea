"""Each step's contract, carried out on a simulated member. A pilot may crash at any `yield`."""

from pilotage.engines.mysql import heartbeat
from pilotage.engines.mysql.gtid import GtidSet
from pilotage.engines.mysql.protocol import steps
from tests.sim.invariants import CLUSTER
from tests.sim.link import Link

ON_PROCESS = (
    steps.Write,
    steps.Found,
    steps.Start,
    steps.Kill,
    steps.Exit,
    steps.Disown,
    steps.Rewind,
    steps.Clone,
)
AS_REPLICA = (steps.Attach, steps.Seal, steps.Detach, steps.Apply, steps.Forget, steps.Trust, steps.Distrust)


def take(step, member):
    mysqld = member.mysqld
    yield
    if type(step) in ON_PROCESS:
        yield from _on_process(step, member, member.world)
    elif mysqld and mysqld.running:
        if type(step) in AS_REPLICA:
            yield from _as_replica(step, member, mysqld)
        else:
            yield from _as_source(step, member, mysqld)
    yield


def _on_process(step, member, world):
    match step:
        case steps.Write(record):
            member.pilot.may_write = False
            world.api.write(member.pilot, record)
        case steps.Found():
            # It acts on a restored record while all who saw a later one are away, as in `Api._swap`.
            world.api.forked |= member.pilot.read == world.api.restored and member.pilot.unaware()
            world.ledger.initialised(member.name)
            member.note(intact=True)
            yield
            member.begin("busy", 0.3, member.initialise)
        case steps.Start():
            member.run = world.unique("run")
            member.begin("starting", 0.1 + world.random() * 0.6, member.come_up)
        case steps.Kill():
            member.kill_mysqld()
        case steps.Exit():
            member.note(pod="")
            yield
            member.end_pilot(world.random() * 2)
            member.replace_pod()
        case steps.Disown():
            world.counts["disowned"] += 1
            member.note(intact=False)
            yield
            member.kill_mysqld()
            member.disk.uuid = world.unique(member.name)
            yield
            member.note(moved=False)
        case steps.Rewind(keep):
            yield from _rewind(member, member.disk, keep)
        case steps.Clone():
            yield from _clone(member, member.notes.seen)


def _rewind(member, disk, keep):
    if (at := disk.first_stray(keep)) is not None:
        disk.uuid = member.world.unique(member.name)
        yield
        disk.cut(at)
        member.world.counts["rewinds"] += 1
        yield
    member.note(led=False)


def _clone(member, record):
    member.kill_mysqld()
    yield
    if not member.roomy:
        member.note(intact=False)
        yield
        member.disk = None
        member.note(moved=False)
    donor = member.world.members.get(record.primary)
    member.clone_epoch = record.epoch
    member.begin("cloning", 0.1 + member.world.random(), member.copy, donor and donor.mysqld)


def _stopped(member):
    member.disk.synced = len(member.disk.relay)
    member.note(boot="", led=False)


def _as_source(step, member, mysqld):
    world = member.world
    match step:
        case steps.Beat(number, tagged):
            if tagged:
                world.counts["tagged heartbeats"] += 1
            mysqld.write(heartbeat.gtid(mysqld.disk.uuid, number, tagged), "beat")
        case steps.Mark(gtid):
            mysqld.write(gtid, "marker" if gtid.highest(CLUSTER) else "beat")
        case steps.Stop():
            _require(mysqld, 0)  # SIGTERM answers the commits that wait.
            member.kill_mysqld()
            member.begin("busy", 0.3, _stopped, member)
        case steps.Refuse():
            mysqld.refuse()
        case steps.Gate(cut):
            mysqld.gated, mysqld.offline = True, mysqld.offline and mysqld.gated
            world.counts["gates"] += 1
            yield
            mysqld.offline |= cut
            if world.chance(0.1):  # It could not be set.
                mysqld.refuse()
        case steps.Close(or_kill):
            if not or_kill and not mysqld.client_waits():
                mysqld.writable = False
                yield
            mysqld.refuse()
            yield
            if not mysqld.client_waits():
                mysqld.writable = False
            elif or_kill:
                member.kill_mysqld()
            else:
                member.pilot.paused_until = world.now + 0.1
        case steps.Demote():
            mysqld.drop_followers()
            _require(mysqld, 0)
            yield
            member.note(led=False)
        case steps.Admit(writable):
            world.ledger.admitted(mysqld)
            mysqld.writable, mysqld.offline, mysqld.gated = writable, False, False
            if writable:
                _read_everything(mysqld)
        case steps.Promote(need):
            mysqld.offline, mysqld.applying, mysqld.applier_error = True, False, ""
            mysqld.detach()
            mysqld.disk.drop_channel()
            _require(mysqld, need)
            yield
            member.note(intact=True, led=True, boot="", moved=False)
        case steps.Require(need):
            _require(mysqld, need)
        case steps.ShutOut(name):
            mysqld.shut_out = tuple(sorted({*mysqld.shut_out, name}))
            mysqld.drop_followers(name)
        case steps.Readmit(name):
            mysqld.shut_out = tuple(member_name for member_name in mysqld.shut_out if member_name != name)
        case _:
            raise NotImplementedError(step)
    if world.chance(0.3):
        mysqld.client_writes()


def _require(mysqld, need):
    mysqld.need = need
    if not need:  # Nothing goes past a commit that is in the way: this statement waits for it too.
        mysqld.blocked_until = 0.0
    mysqld.release()
    if not need:
        mysqld.acked = {}


def _read_everything(mysqld):
    """What a client can read on a primary counts as committed, whoever wrote it."""
    parts = heartbeat.without_heartbeats(mysqld.disk.executed).parts
    rows = {source: intervals for source, intervals in parts.items() if source[0] != CLUSTER}
    mysqld.world.ledger.shown(mysqld, GtidSet(rows))


def _as_replica(step, member, mysqld):
    match step:
        case steps.Attach(acking):
            if acking:
                member.note(boot=member.boot)
            yield
            mysqld.detach()
            mysqld.disk.channel, mysqld.unservable = True, False
            mysqld.link = Link(mysqld, member.notes.seen.primary, acking)
        case steps.Seal() if mysqld.link:
            mysqld.link.unsealed = False
        case steps.Detach():
            mysqld.detach()
        case steps.Apply():
            mysqld.applying, mysqld.applier_error = True, ""
            mysqld.apply_soon()
        case steps.Forget():
            member.note(intact=False)
            yield
            mysqld.detach()
            mysqld.disk.drop_channel()
            mysqld.applying, mysqld.applier_error = False, ""
            member.run = mysqld.run = member.world.unique("run")
        case steps.Trust() | steps.Distrust():
            member.note(intact=isinstance(step, steps.Trust))
