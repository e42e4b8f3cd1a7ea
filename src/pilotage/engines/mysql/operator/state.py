"""What the record and the pilots' reports say of a MySQL cluster."""

import msgspec

from pilotage.api.mysql import MySQLCluster, Replication
from pilotage.api.reasons import Reason
from pilotage.api.schema import Json
from pilotage.cluster.engine import Assessment
from pilotage.cluster.plan import pools
from pilotage.cluster.view import Member, View
from pilotage.controller.result import Wait
from pilotage.engines.mysql import names, record
from pilotage.engines.mysql.operator import backup, link, upstream
from pilotage.engines.mysql.orders import LINKED, PRIMARY, REPLICA, Link, Orders, Report
from pilotage.kube import kinds

# The states of a pilot that cannot go on until other members come back, or a recovery is forced.
STUCK = (Reason.NO_QUORUM, Reason.RECORD_LOST, Reason.AWAITING_ACKS)


def report(member: Member) -> Report:
    return member.reported(Report)


def orders(member: Member) -> Orders:
    return member.ordered(Orders)


class State:
    """The election record and the members' reports, read together: who leads, who follows, and who is well."""

    def __init__(self, view: View[MySQLCluster]) -> None:
        self.view = view
        lease = view.objects.get((kinds.LEASE, names.base(view.name)))
        self.record = record.read(lease) if lease else record.BLANK
        self.wanted = [
            view.member(names.member(view.name, ordinal)) for ordinal in range(view.cluster.spec.replicas)
        ]
        named = view.member(self.record.primary)
        leads = (
            named.report is not None
            and named.report.role == PRIMARY
            and report(named).epoch == self.record.epoch
        )
        self.primary = named if leads else None
        """The record's primary, if its own report agrees."""

    @property
    def serving(self) -> Member | None:
        """The primary, if it is ready and takes writes through the write Service."""
        return (
            self.primary
            if self.primary and self.primary.pod and self.primary.pod.ready and report(self.primary).serving
            else None
        )

    def follows(self, member: Member) -> bool:
        """Whether the primary lists this member as a healthy replica.

        The member's own report is not used, since one that is cut off cannot withdraw it.
        """
        return self.serving is not None and member.name in report(self.serving).followers

    def well(self, member: Member) -> bool:
        """Whether a member is healthy, leads or follows in this epoch, and has carried out its orders."""
        return member.healthy and self.in_service(member) and not report(member).pending

    def in_service(self, member: Member) -> bool:
        """Whether a member is ready, and leads or acknowledges in this epoch, whatever has become of its orders."""
        in_place = member == self.serving or self.follows(member)
        return member.ready and in_place and report(member).epoch == self.record.epoch

    def trouble(self, member: Member) -> Wait:
        """Return why a member is not well."""
        if member.answered and report(member).pending:
            return Wait(Reason.ORDERS_REFUSED, f"{member.name}: {report(member).pending}")
        if member.healthy:
            return Wait(
                Reason.NOT_FOLLOWING, f"Waiting for the primary to hear that {member.name} follows it."
            )
        return pools.why_unhealthy(member)

    def outage(self) -> Wait:
        """Return why no primary serves, from the report of the member that knows best."""
        members = [member for member in self.view.members.values() if member.pod or member in self.wanted]
        if self.record.last and all(member.report and member.report.state == "Empty" for member in members):
            return Wait(
                Reason.VOLUMES_LOST,
                "Every volume is empty, though the cluster has had data. "
                "Restore the volumes, or a backup into a new cluster; or suspend its BackupSchedules, "
                "and start again with `pilotage recover --accept-data-loss`.",
            )
        if applying := self._applying(members):
            return applying
        for state in STUCK:
            for member in members:
                if (
                    member.report
                    and member.report.state == state
                    and report(member).epoch >= self.record.epoch
                ):
                    advice = (
                        " Bring the missing members back, or see `pilotage recover`."
                        if self.record.formed or not self.record.epoch
                        else ""
                    )
                    return Wait(state, f"{member.name}: {member.report.message}{advice}")
        suspects = [
            self.view.member(self.record.primary or self.record.last or self.wanted[0].name),
            *self.wanted,
        ]
        if self.primary and not self.record.formed:
            suspects = [member for member in self.wanted if member != self.primary]
        for member in suspects:
            if not member.healthy:
                return pools.why_unhealthy(member)
        return Wait(Reason.ELECTING, f"Waiting for the primary of epoch {self.record.epoch} to take writes.")

    def _applying(self, members: list[Member]) -> Wait | None:
        """Return a Wait if the election only waits for a member to apply its relay log.

        Nothing needs doing then, whatever became of the old primary.
        """
        for member in members:
            reported = member.report
            if (
                reported
                and reported.state == "Applying"
                and report(member).epoch == self.record.epoch
                and not self.record.primary
            ):
                return Wait(Reason.APPLYING, f"{member.name}: {reported.message}")
        return None

    def role(self, member: Member) -> str:
        """Return the role by which Services select a member, or an empty string.

        A replica that the primary has lost leaves the read Service, though it cannot say so itself.
        """
        if member == self.primary:
            return PRIMARY
        follows = self.follows(member) or not self.serving
        return REPLICA if follows and member.report and member.report.role == REPLICA else ""

    @property
    def link(self) -> Link | None:
        """The state of replication from the source, if the primary has reported it for its current orders."""
        primary = self.serving
        if not primary or not primary.answered or link.needs_newer_pilot(self.view, primary):
            return None
        return report(primary).link

    def unlinked(self) -> Wait | None:
        """Return why a cluster that is to follow a source does not."""
        if not upstream.read_record(self.view).source or (self.link and self.link.state == LINKED):
            return None
        return (
            Wait(self.link.state, self.link.message)
            if self.link
            else Wait(Reason.CLOSING, "Waiting for the primary to become read-only and follow the source.")
        )

    def _replication(self) -> Replication:
        known = upstream.read_record(self.view)
        address = upstream.address(self.view)
        if not (source := known.source):
            return Replication(role="Writable", epoch=known.epoch, address=address)
        # A member on earlier orders would take writes if it were elected.
        closed = self.link and all(member.answered and orders(member).source for member in self.wanted)
        role = "Following" if closed else "Closing"
        return Replication(
            role=role, epoch=source.epoch, address=address, source=f"{source.host}:{source.port}"
        )

    def unsafe(self) -> Wait | None:
        """Return a warning of tables that are not crash-safe.

        They hold up nothing: only their owner can convert them.
        """
        if not self.primary or not (tables := report(self.primary).unsafe_tables):
            return None
        advice = "convert each with ALTER TABLE ... ENGINE=InnoDB"
        return Wait(
            Reason.UNSAFE_TABLES, f"A crash can lose acknowledged rows of {', '.join(tables)}: {advice}."
        )

    def backup_members(self) -> list[str] | Wait:
        """Return the member that is to take a backup: a replica, unless the primary is the only member."""
        if not self.serving:
            return self.outage()
        able = [
            member.name
            for member in self.wanted
            if member.healthy and (self.follows(member) or len(self.wanted) == 1)
        ]
        return able[-1:] or Wait(Reason.NO_REPLICA, "Waiting for a healthy replica to copy.")

    def assess(self) -> Assessment:
        """Return the cluster's health, its members' roles, and MySQL's part of the status."""
        roles = {name: role for name, member in self.view.members.items() if (role := self.role(member))}
        unready = None
        if not self.serving:
            unready = self.outage()
        elif self.view.cluster.status.phase in ("", "Creating") and not self.serving.healthy:
            unready = Wait(
                Reason.ORDERS_PENDING, "Waiting for the primary to create the databases and users."
            )
        status: Json = {"primary": self.primary.name if self.primary else ""}
        conditions = {}
        if self.view.identity.tls_by_default:
            status["tlsByDefault"] = True
        status["replication"] = msgspec.to_builtins(self._replication())
        if self.view.cluster.spec.binlog_archive:
            reported = report(self.primary).archive if self.primary else None
            conditions["Archiving"] = backup.condition(self.view, reported)
            if window := backup.window(self.view, reported):
                status["binlogArchive"] = msgspec.to_builtins(window)
        if unsafe := self.unsafe():
            conditions["CrashSafe"] = False, unsafe
        return Assessment(
            unready=unready,
            well=all(map(self.well, self.wanted)),
            can_spare=all(map(self.in_service, self.wanted)),
            formed=self.record.formed or not self.record.epoch,
            roles=roles,
            status=status,
            conditions=conditions,
        )
