"""A MySQL pilot as the operator knows it: it takes orders, keeps the record, and reports. It sees all its peers."""

import msgspec

from pilotage.api.pilot import PilotStatus
from pilotage.api.schema import as_json
from pilotage.engines.mysql.orders import LINKED, PRIMARY, REPLICA, Archived, Link, Orders, Report

SOURCE_PORT = 3306  # The only one on which a source answers.
STATIC = "innodb_read_io_threads"  # The only setting that needs a restart. It is 4 unless it is set.


class Pilot:
    """Stands in for the MySQL pilot, with elections that take one step."""

    def __init__(self, context):
        self._context = context
        self._world = context.world
        self._volume = context.volume
        self.name = context.environment.pod
        self._run = context.environment.pod_uid
        self.orders = Orders()
        self._started_with = {}

    @property
    def up(self):
        return bool(self._volume.data)

    async def run(self):
        context = self._context
        world = self._world
        world.pilots[self.name] = self
        self._started_with = msgspec.convert(context.pilot.spec.orders, Orders).settings
        try:
            while not context.leaving_since:
                self.orders = msgspec.convert(context.pilot.spec.orders, Orders)
                self._fill_volume(world.record)
                if self.up:
                    world.record = self._next_record(world.record)
                context.ready = self.up
                context.resource.report_tls(context.pilot.spec.tls.revision)
                context.resource.report(self._status(world.record))
                await context.wakeup.wait(1)
        finally:
            del world.pilots[self.name]

    def _peers(self):
        return sorted(name for name, pilot in self._world.pilots.items() if pilot.up)

    def _fill_volume(self, record):
        """Give the volume data, if this member is the first, can clone a primary, or is forced."""
        restore = self.orders.restore
        founds = not record.last and self.name in record.voters and (not restore or restore.chosen)
        if founds or record.primary in self._peers() or self.orders.force_epoch == record.epoch:
            self._volume.data = "rows"

    def _next_record(self, record):
        """Return the record as this member would write it next."""
        orders = self.orders
        peers = self._peers()
        won = {"primary": self.name, "last": self.name, "run": self._run}
        if orders.force_epoch == record.epoch:
            return record.opened("it was forced", voters=(self.name,), acks=0, **won)
        if (record.primary, record.run) == (self.name, self._run):
            others = [peer for peer in peers if peer != self.name and peer in orders.voters]
            if orders.handover and orders.handover.epoch == record.epoch and others:
                return record.opened("it was handed over", prefer=orders.handover.to or others[0])
            voters = tuple(sorted({self.name, *others, *({*record.voters} & {*orders.voters})}))
            wanted = {"voters": voters, "acks": len(voters) // 2, "formed": True}
            return record.amended(**wanted) if (record.voters, record.formed) != (voters, True) else record
        vacant = record.primary == self.name or record.primary not in peers
        quorate = len({*peers} & {*record.voters}) >= len(record.voters) - record.acks
        if vacant and quorate and self.name in record.voters and record.prefer in ("", self.name):
            return record.opened("the primary is gone", **won)
        return record

    def _status(self, record):
        orders = self.orders
        leads = (record.primary, record.run) == (self.name, self._run)
        led = self.up and record.primary in self._peers()
        report = Report(
            epoch=record.epoch,
            has_data=self.up,
            serving=leads,
            needs_restart=(STATIC,)
            if orders.settings.get(STATIC, ("4",)) != self._started_with.get(STATIC, ("4",))
            else (),
            followers=tuple(peer for peer in self._peers() if leads and peer != self.name),
            archive=Archived(latest="2000-01-01T00:00:00Z") if leads and orders.archive else None,
            link=self._link() if leads and orders.source else None,
        )
        role = REPLICA if self.up else ""
        state = "NoQuorum" if self.up else "Empty"
        return PilotStatus(
            observed_generation=self._context.pilot.metadata.generation,
            role=PRIMARY if leads else role,
            state="Serving" if led else state,
            version=self._context.image.rpartition(":")[2] if self.up else "",
            healthy=led,
            report=as_json(report),
        )

    def _link(self):
        if self.orders.source.port != SOURCE_PORT:
            return Link(state="SourceUnreachable", message="The source does not answer.")
        promotion = self.orders.promotion
        if promotion and (self._world.source_closed or not promotion.lossless):
            return Link(state=LINKED, message="The link has ended.", drained=promotion.id)
        return Link(state=LINKED, message="It follows its source.")
