"""A pod and its volume: what outlives a pilot, and the processes that run under one."""

import copy

from msgspec.structs import replace

from pilotage.engines.mysql.protocol import rollback
from pilotage.engines.mysql.protocol.facts import Notes, Process
from tests.sim.mysqld import Disk, Mysqld
from tests.sim.pilot import Pilot


class Member:
    """One simulated member, which plays the part of the real pilot's `Lifecycle` and `Volume`."""

    def __init__(self, world, name):
        self.world, self.name = world, name
        self.disk, self.notes = None, Notes()
        self.boot = world.unique("boot")
        self.pilot = self.mysqld = None
        self.released = False  # It runs the last release's pilot.
        self.upgrading = False  # Its next pod will run today's.
        self.pod, self.reported_starts = f"{name}-pod", 0
        self.witnessed, self.forgot = None, False
        self.state, self.run, self.clone_epoch = "down", "", 0
        self.job = 0  # Names what is under way in the background, so that a kill can cancel it.
        self.apply_lag = world.rng.choice([0.005, 0.005, 0.1, 0.8])
        self.roomy = world.random() < 0.7  # The volume has room for a clone beside the old data.

    def note(self, **changes):
        self.notes = replace(self.notes, **changes)

    def wake(self):
        if self.pilot:
            self.pilot.wake()

    def resume(self):
        if self.mysqld:
            self.mysqld.resume()

    def positions_moved(self):
        """Wake the pilot, unless it has nothing to do. Then it sees the new positions at its next tick."""
        if self.pilot and not self.pilot.steady:
            self.pilot.wake()

    def process(self):
        frozen_at = self.mysqld.frozen_at if self.mysqld else None
        return Process(
            state=self.state,
            has_data=self.disk is not None,
            run=self.run,
            mute=0.0 if frozen_at is None else self.world.now - frozen_at + 0.001,
            forgot=self.forgot and self.mysqld is not None,
            clone_epoch=self.clone_epoch,
        )

    def witness(self, server):
        if not self.forgot:
            self.witnessed = server

    def replace_pod(self):
        self.pod, self.witnessed = self.world.unique("pod"), None
        if self.upgrading:
            self.released = False

    def begin(self, state, seconds, finish, *args):
        """Start a background job, which calls `finish` after `seconds` unless it is cancelled."""
        self.state, self.job = state, self.job + 1
        self.world.after(seconds, self._finish, self.job, finish, args)

    def _finish(self, job, finish, args):
        if job == self.job:
            self.state = "down"
            finish(*args)
            self.wake()

    def come_up(self):
        self.state, self.mysqld = "up", Mysqld(self, self.run)
        before = self.witnessed
        same = before is not None and before.uuid == self.disk.uuid
        self.forgot = same and self.notes.intact and not before.holds <= self.disk.holds

    def initialise(self):
        self.disk = Disk(self.world.unique(self.name))

    def copy(self, donor):
        """Finish a clone, or go on waiting for the donor."""
        world = self.world
        if not donor or donor.member.mysqld is not donor:
            return
        if not donor.running or donor.client_waits() or (donor.name, self.name, "binlog") in world.cuts:
            return self.begin("cloning", 0.5, self.copy, donor)
        world.counts["clones"] += 1
        self.note(intact=False, led=False)
        self.disk = Disk(world.unique(self.name), donor.disk.executed)

    def kill_mysqld(self):
        mysqld, self.mysqld = self.mysqld, None
        self.state, self.run, self.job = "down", "", self.job + 1
        if mysqld:
            mysqld.detach()
            mysqld.drop_followers()
        self.wake()

    def start_pilot(self):
        if self.pilot or self.world.members.get(self.name) is not self:
            return
        if not self.world.api.reachable(self.name):
            return self.world.after(0.5, self.start_pilot)
        if not self.released:
            self.notes = rollback.reopened(
                self.notes,
                boot=self.boot,
                pod=self.pod,
                has_data=bool(self.disk),
                reported_starts=self.reported_starts,
            )
            self.reported_starts = self.notes.starts
        elif not self.disk or self.notes.boot not in ("", self.boot):
            self.note(intact=False, boot="")
        self.pilot = Pilot(self)

    def end_pilot(self, restart_after, silently=False):
        """End the container, and mysqld with it."""
        pilot, self.pilot = self.pilot, None
        self.kill_mysqld()
        if pilot and not silently:
            pilot.publish(None)
        self.world.after(restart_after, self.start_pilot)

    def cut_power(self, seconds):
        self.end_pilot(seconds, silently=True)
        self.boot, self.witnessed = self.world.unique("boot"), None
        if disk := self.disk:
            disk.keep_relay(self.world.rng.choice([disk.synced, (disk.synced + len(disk.relay)) // 2]))

    def snapshot(self):
        if disk := copy.copy(self.disk):
            disk.binlog, disk.relay = list(disk.binlog), list(disk.relay)
        return disk, self.notes

    def restore(self, snapshot, seconds):
        """Put a snapshot of the volume under a new pod, on the same node."""
        self.end_pilot(seconds)
        self.disk, self.notes = snapshot
        self.replace_pod()
        self.world.ledger.forget_vanished()

    def remove(self):
        self.end_pilot(0)
