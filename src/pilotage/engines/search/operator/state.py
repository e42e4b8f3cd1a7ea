"""What the record and the pilots' reports say of a search cluster."""

from collections import Counter
from functools import cached_property

from pilotage.api import search
from pilotage.api.search import SearchCluster
from pilotage.cluster.engine import Assessment
from pilotage.cluster.plan import nodepools, pools
from pilotage.cluster.view import Member, View
from pilotage.controller.result import Wait
from pilotage.engines.search.flavours import Flavour
from pilotage.engines.search.operator.resources import Group, Layout
from pilotage.engines.search.orders import GREEN, RED, Orders, Report, Survey


def orders(member: Member) -> Orders:
    return member.ordered(Orders)


def report(member: Member) -> Report:
    return member.reported(Report)


def votes(member: Member) -> bool:
    return search.votes(orders(member).setup.roles)


class State(Layout):
    def __init__(self, flavour: Flavour, view: View[SearchCluster]) -> None:
        super().__init__(flavour, view)
        self.members = [view.member(name) for pool in self.pools for name in pool.members]
        self.wanted = [
            view.member(name) for group in self.groups for name in group.pool.members[: group.wanted]
        ]

    def group(self, member: Member) -> Group | None:
        return next(
            (group for group in self.groups if group.pool.set_name == nodepools.set_of(member.name)), None
        )

    @cached_property
    def seeds(self) -> tuple[str, ...]:
        return tuple(
            member.pod.status.pod_ip
            for member in self.members
            if member.pod and member.pod.status.pod_ip and votes(member)
        )

    @cached_property
    def master(self) -> Member | None:
        """The one that most members name, since a master that is cut off cannot withdraw its own word."""
        reports = {member.name: report(member) for member in self.members if member.ready}
        named = Counter(reported.master for reported in reports.values() if reported.uuid == self.memory.uuid)
        ranked = named.most_common(2)
        if not ranked or (len(ranked) == 2 and ranked[0][1] == ranked[1][1]):
            return None
        own = reports.get(ranked[0][0])
        return self.view.member(ranked[0][0]) if own and own.survey and own.uuid == self.memory.uuid else None

    @cached_property
    def latest(self) -> Survey | None:
        """Good enough to show, and not to act on."""
        return report(self.master).survey if self.master else None

    @cached_property
    def survey(self) -> Survey | None:
        """Only one that answers the record as it is now."""
        latest = self.latest
        return latest if latest and latest.serial == self.memory.serial and not latest.refusal else None

    def joined(self, member: Member) -> bool:
        return bool(
            self.latest and member.pod and self.latest.nodes.get(member.name) == member.pod.metadata.uid
        )

    def well(self, member: Member) -> bool:
        return bool(member.ready and member.report and member.report.healthy and self.joined(member))

    def unwell(self) -> Wait | None:
        """The trouble of the wanted member that is worst off."""
        members = [member for member in self.wanted if not self.well(member)]
        return (
            self.trouble(max(members, key=lambda member: (member.stuck, not member.healthy)))
            if members
            else None
        )

    def trouble(self, member: Member) -> Wait:
        if member.healthy:
            return Wait("NotJoined", f"Waiting for the master to hear of {member.name}.")
        return pools.trouble(member)

    def unsurveyed(self) -> Wait:
        if not self.master or not self.latest:
            return self.outage()
        if self.latest.refusal:
            return Wait("OrdersRefused", f"{self.master.name}: {self.latest.refusal}")
        return Wait("OrdersPending", f"Waiting for the master {self.master.name} to carry out its orders.")

    def outage(self) -> Wait:
        """Why no master reports."""
        masters = [member for member in self.members if votes(member)]
        seeking = [
            member for member in masters if member.report and member.report.state in ("NoMaster", "NoQuorum")
        ]
        lost = [member for member in masters if member not in seeking and not member.healthy]
        if lost:
            return pools.trouble(max(lost, key=lambda member: (member.stuck, not member.ready)))
        if seeking:
            return pools.trouble(seeking[0])
        return Wait("NoMaster", "Waiting for the elected master to report.")

    def ailing(self) -> Wait | None:
        survey = self.latest
        if not survey or survey.health == GREEN:
            return None
        return Wait(f"Health{survey.health.title()}", f"Health is {survey.health}. {survey.cause}".strip())

    def assess(self) -> Assessment:
        survey, memory = self.latest, self.memory
        serving = [
            member for member in self.members if member.ready and orders(member).setup.roles != ("master",)
        ]
        unready = self.outage() if not survey else self.ailing() if survey.health == RED else None
        if not unready and not serving:
            unready = self.unwell()
        if (
            not unready
            and self.view.cluster.status.phase in ("", "Creating")
            and not all(member.answered for member in (self.master, *serving) if member)
        ):
            unready = Wait("OrdersPending", "Waiting for the users to be created.")
        return Assessment(
            unready=unready,
            well=bool(survey and survey.health == GREEN and not memory.turn and not memory.unvoted)
            and all(self.well(member) for member in self.members),
            formed=bool(memory.uuid or self.view.identity.version),
            roles={},
            status={
                "health": survey.health if survey else "unknown",
                "master": self.master.name if self.master else "",
                "uuid": memory.uuid,
            },
        )
