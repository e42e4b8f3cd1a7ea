"""A replica's receiver, and its connection to whatever runs at its source's address."""


class Link:
    """Carries the binlog down and acknowledgements up, and reconnects by itself as mysqld does."""

    def __init__(self, replica, address, acking):
        self.replica, self.world, self.address = replica, replica.world, address
        self.down, self.up = (address, replica.name, "binlog"), (replica.name, address, "binlog")
        self.semi_sync = self.unsealed = acking
        self.acking = self.sending = False
        self.source = None
        self.position = 0
        self.world.after(self.world.delay(self.up), self._connect)

    def _connect(self):
        replica, world = self.replica, self.world
        if replica.link is not self:
            return
        member = world.members.get(self.address)
        source = member and member.mysqld
        blocked = self.up in world.cuts or self.down in world.cuts
        if blocked or not (source and source.running and replica.running) or replica.name in source.shut_out:
            return self._retry()
        replica.unservable = not source.disk.purged <= replica.disk.holds
        # A sealed link that connects again fails at the first event, whose header it cannot read.
        if replica.unservable or (self.semi_sync and not self.unsealed):
            return self._give_up()
        self.source, self.position, self.acking = source, source.disk.first, self.unsealed
        source.followers.append(self)
        self.send()

    def _retry(self):
        if self.world.chance(0.4):
            self.world.after(self.world.random() * 2, self._connect)
        else:
            self._give_up()

    def _give_up(self):
        self.replica.link = None
        self.replica.member.wake()

    def close(self):
        if self.source:
            self.source.followers.remove(self)
        self.source = None

    def broken(self):
        self.close()
        self._retry()

    def resume(self):
        if self.source:
            self.send()

    def send(self):
        if not self.sending:
            self.sending = True
            self.world.after(self.world.delay(self.down), self._receive)

    def _receive(self):
        source, replica, world = self.source, self.replica, self.world
        self.sending = False
        if not (source and source.running and replica.running) or self.down in world.cuts:
            return
        if world.now < source.blocked_until:
            return
        disk, binlog = replica.disk, source.disk.binlog
        acked = 0
        for at in range(self.position, len(binlog)):
            holds = disk.holds | binlog[at].gtid
            if holds.parts != disk.holds.parts:
                disk.relay.append(binlog[at])
                disk.holds, acked = holds, at + 1
        self.position = len(binlog)
        if acked:
            replica.apply_soon()
            replica.member.positions_moved()
            if self.acking and self.up not in world.cuts:
                world.after(world.delay(self.up), self._acknowledge, source, acked)

    def _acknowledge(self, source, position):
        """Deliver an acknowledgement, even if the replica has since detached. A missed one is not sent again."""
        name = self.replica.name
        if source.running and source.need and name not in source.shut_out:
            source.acked[name] = max(position, source.acked.get(name, 0))
            source.release()
