"""The Kubernetes API with its Lease, and the operator behind it."""

from msgspec.structs import replace

from pilotage.engines.mysql.orders import Orders
from pilotage.engines.mysql.record import BLANK

REPLY_TIMEOUT = 1.0  # How long a pilot waits for the reply to a write.


def path(name):
    """Return the network path from a member to the API, as `World.cuts` names it."""
    return name, "", "api"


class Api:
    """Holds the Lease, the orders and the write Service, and delivers their changes to the pilots."""

    def __init__(self, world):
        self.world = world
        self.record = BLANK
        self.version = 1
        self.history = []
        self.orders = Orders()
        self.restored = None  # The version at which the Lease was last rolled back.
        self.most_seen = BLANK.order  # The latest record that any member ever noted.
        self.forked = False  # A member built on an old record, and could not have known.
        self.routes = []  # Each member that the write Service has pointed to, with the epoch.
        self.selected, self.route_epoch = "", 0
        self.flaky = 0.0  # The chance that a write is late, or its reply lost.

    def reachable(self, name):
        return path(name) not in self.world.cuts

    def store(self, record):
        self.world.log("LEASE", record)
        self.record, self.version = record, self.version + 1
        self.history.append(record)
        self._changed()

    def restore(self, record):
        """Put an earlier record back, as a restore of Kubernetes from a backup would."""
        changed = record != self.record
        self.store(record)
        if changed or self.restored == self.version - 1:
            self.restored = self.version

    def route(self, name, route):
        if not route or not self.reachable(name):
            return
        epoch = self.route_epoch
        if route.back_to:
            if (self.selected, epoch) != (name, route.epoch):
                return
            name = route.back_to
        outdated = epoch > route.epoch and not (self.record and self.record.epoch == route.epoch)
        allowed = epoch < route.epoch if route.tentative else not outdated
        if allowed and (self.selected, epoch) != (name, route.epoch):
            before, self.selected, self.route_epoch = self.selected, name, route.epoch
            self.routes.append((name, route.epoch))
            for member in filter(None, map(self.world.members.get, dict.fromkeys((before, name)))):
                self.notify(member)

    def order(self, **changes):
        self.world.log("ORDERS", changes)
        self.orders = replace(self.orders, **changes)
        self._changed()

    def _changed(self):
        for member in self.world.members.values():
            self.notify(member)
        self.world.after(self.world.random() * 1.5, self._operate)

    def notify(self, member):
        """Deliver the record, the orders and the route as a watch does: perhaps late, but in order."""
        pilot = member.pilot
        if pilot and self.reachable(member.name):
            update = self.version, self.record, next(self.world.serial), self.orders, self.selected
            self.world.after(self.world.delay(path(member.name)), pilot.watched, *update)

    def write(self, pilot, record):
        """Take a pilot's compare-and-swap. It may land late, or go unanswered."""
        world, name = self.world, pilot.member.name
        late, unanswered = world.chance(self.flaky), world.chance(self.flaky)
        if self.reachable(name):
            delay = world.random() * 4 * REPLY_TIMEOUT if late else world.delay(path(name))
            answered = not unanswered and delay < REPLY_TIMEOUT
            world.after(
                delay, self._swap, pilot, pilot.read, record, pilot.member.disk, pilot.unaware(), answered
            )
            if answered:
                return
        world.after(REPLY_TIMEOUT, pilot.answered)

    def _swap(self, pilot, version, record, disk, unaware, answered):
        if version != self.version:
            if answered:
                self.world.after(0.2, pilot.answered)
            return
        before = self.record
        built_on_restored = version == self.restored and record.epoch > 0 and unaware
        if built_on_restored or (not before.epoch and self._forgotten()):
            self.forked = True
        self.store(record)
        if record.primary and record.run != before.run:
            self.world.counts["elections"] += 1
            self.world.ledger.named(record, disk.executed)
        if answered:
            pilot.watched(self.version, record, 0, None)
            pilot.answered()

    def _forgotten(self):
        """Whether every volume that noted the latest record is gone."""
        copies = [member.notes.seen or BLANK for member in self.world.members.values()]
        return all(copy.order < self.most_seen for copy in copies)

    def _operate(self):
        """Do the operator's part: put a missing Lease back, and remove members that no longer vote."""
        record, orders = self.record, self.orders
        if record is None:
            return self.store(BLANK)
        gone = [name for name in orders.members if name not in orders.voters + record.voters]
        if gone and record.primary:
            for name in gone:
                self.world.members.pop(name).remove()
            self.order(members=tuple(sorted(self.world.members)))
