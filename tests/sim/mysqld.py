"""A MySQL server: its data directory, and one run of mysqld on it."""

from typing import NamedTuple

from pilotage.engines.mysql.gtid import GtidSet
from pilotage.engines.mysql.protocol.facts import Server

NOTHING = GtidSet()
# What stops the applier, and so what cures it.
HICCUP, BAD_RELAY_LOG, BAD_DATA = 1, 2, 3


class Transaction(NamedTuple):
    gtid: GtidSet
    kind: str  # "client", "marker" or "beat".


class Disk:
    """A data directory: the binlog, the relay log, and the GTID sets that follow from them."""

    def __init__(self, uuid, gtids=NOTHING):
        self.uuid = uuid
        self.executed = self.holds = self.purged = gtids
        self.binlog = []
        self.done = 0  # How much of the binlog is committed in InnoDB. The rest is only prepared.
        self.first = 0  # How much of the binlog is purged.
        self.relay = []  # Received, and not yet applied.
        self.synced = 0  # How much of that survives a power cut.
        self.channel = False
        self.damage = 0

    def commit(self, end):
        """Commit the binlog up to here, and return what that was."""
        batch, self.done = self.binlog[self.done : end], max(end, self.done)
        for transaction in batch:
            self.executed |= transaction.gtid
        self.holds = self.holds | self.executed if self.relay else self.executed
        return batch

    def keep_relay(self, count):
        del self.relay[count:]
        self.synced = min(count, self.synced)
        self.holds = self.executed
        for transaction in self.relay:
            self.holds |= transaction.gtid

    def drop_channel(self):
        self.keep_relay(0)
        self.channel = False
        self.damage = self.damage if self.damage == BAD_DATA else 0

    def purge(self):
        for transaction in self.binlog[self.first : self.done]:
            self.purged |= transaction.gtid
        self.first = self.done

    def first_stray(self, keep):
        """Return the position of the first transaction that a rewind to `keep` must cut, or None."""
        strays = (
            at
            for at, transaction in enumerate(self.binlog)
            if transaction.kind != "beat" and not transaction.gtid <= keep
        )
        return next((at for at in strays if at >= self.first), None)

    def cut(self, at):
        for transaction in self.binlog[at : self.done]:
            self.purged |= transaction.gtid
        del self.binlog[at:]
        self.done = min(at, self.done)


class Mysqld:
    """One run of a server, with semi-synchronous commits and an applier."""

    def __init__(self, member, run):
        self.member, self.world, self.name, self.disk = member, member.world, member.name, member.disk
        self.run = run
        self.frozen_at = None
        self.writable, self.offline, self.gated = False, True, False
        self.need = 0
        self.shut_out = ()
        self.followers = []
        self.acked = {}  # For each member, the position in the binlog that it has acknowledged.
        self.link = None
        self.applying = self.apply_due = self.unservable = False
        self.applier_error = ""
        self.progress = 0
        self.blocked_until = 0.0  # A large commit, or a dead disk, lets no other commit through.
        self.disk.commit(len(self.disk.binlog))  # Crash recovery.

    @property
    def running(self):
        return self.member.mysqld is self and self.frozen_at is None

    def observe(self):
        disk, link = self.disk, self.link
        return Server(
            uuid=disk.uuid,
            executed=disk.executed,
            holds=disk.holds,
            purged=disk.purged,
            writable=self.writable,
            offline=self.offline,
            gated=self.gated,
            need=self.need,
            shut_out=self.shut_out,
            beating=len(
                [transaction for transaction in disk.binlog[disk.done :] if transaction.kind != "client"]
            ),
            progress=self.progress,
            channel=disk.channel,
            receiving=link is not None,
            applying=self.applying,
            unsealed=link is not None and link.unsealed,
            unservable=self.unservable,
            applier_error=self.applier_error,
        )

    def refuse(self):
        self.offline, self.gated = True, False

    def client_waits(self):
        return any(transaction.kind == "client" for transaction in self.disk.binlog[self.disk.done :])

    def client_writes(self):
        disk = self.disk
        if self.writable and not self.offline and self.running:
            waiting = sum(transaction.kind == "client" for transaction in disk.binlog[disk.done :])
            self.write(GtidSet.of(disk.uuid, disk.executed.highest(disk.uuid) + waiting + 1), "client")

    def write(self, gtid, kind):
        if gtid <= self.disk.executed:
            return  # A repeated GTID is skipped, with no acknowledgement.
        transaction = Transaction(gtid, kind)
        self.world.ledger.issued(transaction)
        self.disk.binlog.append(transaction)
        for link in self.followers:
            link.send()
        self.release()

    def release(self):
        """Commit, and answer, whatever has the acknowledgements it needs."""
        positions = sorted(self.acked.values())
        if len(positions) < self.need or self.world.now < self.blocked_until:
            return
        end = positions[-self.need] if self.need else len(self.disk.binlog)
        if end <= self.disk.done:
            return
        for transaction in self.disk.commit(end):
            if transaction.kind == "client":
                self.world.counts["acknowledged writes"] += 1
                self.world.ledger.shown(self, transaction.gtid)
            else:
                self.member.wake()
        self.member.positions_moved()

    def block(self, seconds, moving):
        """Hold up all commits: behind a large one if `moving`, or else as a dead disk does."""

        def move():
            if self.running and self.world.now < end:
                self.progress += 1
                self.world.after(0.3, move)

        end = self.world.now + seconds
        self.blocked_until = max(self.blocked_until, end)
        self.world.at(self.blocked_until, self.member.resume)
        if moving:
            move()

    def apply_soon(self):
        if self.applying and self.disk.relay and not self.apply_due:
            self.apply_due = True
            self.world.after(self.world.random() * self.member.apply_lag, self._apply)

    def _apply(self):
        disk, self.apply_due = self.disk, False
        if not (self.running and self.applying and disk.relay):
            return
        if disk.damage:
            self.applying, self.applier_error = False, "the applier failed"
            disk.damage = 0 if disk.damage == HICCUP else disk.damage
            return self.member.wake()
        disk.binlog += disk.relay
        disk.relay, disk.synced = [], 0
        disk.executed, disk.done = disk.holds, len(disk.binlog)
        for link in self.followers:
            link.send()
        self.member.positions_moved()

    def detach(self):
        if self.link:
            self.link.close()
            self.link = None

    def drop_followers(self, name=None):
        for link in [follower for follower in self.followers if name in (None, follower.replica.name)]:
            link.broken()

    def resume(self):
        if self.running:
            self.release()
            for link in self.followers:
                link.send()
        self.apply_soon()
        if self.link:
            self.link.resume()
