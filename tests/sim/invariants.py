"""What must always hold, and what must hold in the end. None of it asks the protocol for its opinion."""

from pilotage.engines.mysql.gtid import GtidSet

CLUSTER = "cluster"


class Violation(AssertionError):
    """An invariant was broken."""


class LostWrite(Violation):
    """A transaction that a client saw committed is not safe."""


class Ledger:
    """Checks each event that could break an invariant, as it happens."""

    def __init__(self, world):
        self.world = world
        self.committed = GtidSet()  # What a client wrote and was answered OK, or could read on a primary.
        self.authors = {}
        self.run = None  # The primary named last, and what it held then.
        self.base = GtidSet()

    def issued(self, transaction):
        """Check that a GTID is given to only one transaction."""
        if transaction.kind != "beat":
            key = tuple(transaction.gtid.parts.items())
            if self.authors.setdefault(key, transaction) is not transaction:
                raise Violation(f"{transaction.gtid} names two transactions")

    def forget_vanished(self):
        """A GTID that no client saw committed and no volume holds may be given out again."""
        left = self.committed
        for disk in filter(None, (member.disk for member in self.world.members.values())):
            for gtids in (disk.holds, *(transaction.gtid for transaction in disk.binlog[disk.done :])):
                left |= gtids
        self.authors = {
            key: transaction for key, transaction in self.authors.items() if transaction.gtid <= left
        }

    def shown(self, mysqld, gtids):
        """Count these transactions as committed, and check that no deposed primary committed them."""
        self.committed |= gtids
        if mysqld.run != self.run and not gtids <= self.base:
            raise LostWrite(f"the deposed {mysqld.name} committed {gtids - self.base}")

    def named(self, record, holds):
        """Check that a new primary holds all that was committed."""
        self.run, self.base = record.run, holds
        if lost := self.committed - holds:
            raise LostWrite(f"{record.primary} was named in epoch {record.epoch} without {lost}")

    def admitted(self, mysqld):
        """Check that clients who wait at a gate, and so came for the primary, are let in only by one."""
        if mysqld.gated and not mysqld.member.notes.led:
            raise Violation(f"the replica {mysqld.name} let in the clients that waited at its gate")

    def initialised(self, name):
        """Check that no empty volume is initialised once a primary has been named."""
        if self.run is None:
            return
        if any(member.disk for member in self.world.members.values()) or not self.world.counts["lose_lease"]:
            raise Violation(f"{name} initialised an empty volume after a primary was named")
        raise Erased


class Erased(Exception):
    """The Lease and every volume were lost: nothing is left to tell this cluster from a new one."""


def unsettled(world):
    """Return what keeps the cluster from being healthy, or ""."""
    record, wanted = world.api.record, world.api.orders.voters
    if not (record and record.primary and record.formed):
        return "no primary"
    if (record.voters, record.acks, tuple(sorted(world.members))) != (wanted, len(wanted) // 2, wanted):
        return "not the wanted voters"
    primary = world.members[record.primary].mysqld
    if not (primary and primary.run == record.run and primary.writable and primary.need == record.acks):
        return "the primary does not serve"
    if world.api.selected != record.primary:
        return "the write Service does not select the primary"
    for name, member in world.members.items():
        mysqld, pilot = member.mysqld, member.pilot
        if not (mysqld and pilot.leaving is None and member.notes.intact and member.notes.seen == record):
            return f"{name} is down, stale or not intact"
        if mysqld.offline or mysqld.gated or pilot.state != ("Serving" if mysqld is primary else "Following"):
            return f"{name} is {pilot.state}"
        link = mysqld.link
        if mysqld is not primary and not (link and link.source is primary and link.acking):
            return f"{name} does not acknowledge"
        if mysqld is not primary and (mysqld.writable or not mysqld.applying):
            return f"{name} is no replica"
    return ""


def equal(world):
    """Whether every member holds the same, including all that was committed."""
    first, *others = (member.disk.holds for member in world.members.values())
    return all(holds == first for holds in others) and world.ledger.committed <= first


def beyond_saving(world):
    """Whether volumes were lost, and those that are left cannot prove that they hold every write."""
    record, members = world.api.record, world.members
    if record and not record.epoch:
        # A member that was removed on the word of a record since lost can never report.
        seen = [member.notes.seen for member in members.values() if member.notes.seen]
        return bool(seen) and not set(max(seen, key=lambda copy: copy.order).voters) <= set(members)
    if not (world.counts["lose_volume"] and record):
        return False
    disks = {name: members[name].disk for name in record.voters if name in members and members[name].disk}
    if record.last in disks and disks[record.last].uuid == record.last_uuid:
        # Unless it may have gone back in time, and all who could tell are empty.
        empty = len(record.voters) - len(disks)
        if not (members[record.last].notes.moved and 0 < record.acks <= empty):
            return False
    sound = [name for name, disk in disks.items() if members[name].notes.intact and not disk.damage]
    return len(sound) < len(record.voters) - record.acks
