"""The observed state of a search cluster, from its record and its pilots' reports."""

from collections import Counter
from functools import cached_property

from pilotage.api import search
from pilotage.api.reasons import Reason
from pilotage.api.search import SearchCluster
from pilotage.cluster.engine import Assessment
from pilotage.cluster.plan import nodepools, pools
from pilotage.cluster.view import Member, View
from pilotage.controller.result import Wait
from pilotage.engines.search.flavours import Flavour
from pilotage.engines.search.operator.resources import Layout, PoolPlan
from pilotage.engines.search.orders import GREEN, RED, Orders, Report, Survey


def orders(member: Member) -> Orders:
    return member.ordered(Orders)


def report(member: Member) -> Report:
    return member.reported(Report)


def votes(member: Member) -> bool:
    """Return whether the member has been ordered to be master-eligible."""
    return search.votes(orders(member).setup.roles)


class State(Layout):
    """A cluster's layout, with what is known of its members now.

    `wanted` has the members that the spec asks for. `members` also has those that are leaving.
    """

    def __init__(self, flavour: Flavour, view: View[SearchCluster]) -> None:
        super().__init__(flavour, view)
        self.members = [view.member(name) for pool in self.pools for name in pool.members]
        self.wanted = [
            view.member(name)
            for pool_plan in self.pool_plans
            for name in pool_plan.pool.members[: pool_plan.wanted]
        ]

    def pool_plan(self, member: Member) -> PoolPlan | None:
        return next(
            (
                pool_plan
                for pool_plan in self.pool_plans
                if pool_plan.pool.set_name == nodepools.set_of(member.name)
            ),
            None,
        )

    @cached_property
    def seeds(self) -> tuple[str, ...]:
        """The pod addresses of the master-eligible members."""
        return tuple(
            member.pod.status.pod_ip
            for member in self.members
            if member.pod and member.pod.status.pod_ip and votes(member)
        )

    @cached_property
    def master(self) -> Member | None:
        """The elected master: the one that most members name, if it reports a survey.

        Its own report is not enough, since a master that is cut off cannot withdraw it.
        """
        reports = {member.name: report(member) for member in self.members if member.ready}
        named = Counter(reported.master for reported in reports.values() if reported.uuid == self.record.uuid)
        ranked = named.most_common(2)
        if not ranked or (len(ranked) == 2 and ranked[0][1] == ranked[1][1]):
            return None
        own = reports.get(ranked[0][0])
        return self.view.member(ranked[0][0]) if own and own.survey and own.uuid == self.record.uuid else None

    @cached_property
    def latest_survey(self) -> Survey | None:
        """The master's last survey. It may be from before the record's last change: see `survey`."""
        return report(self.master).survey if self.master else None

    @cached_property
    def survey(self) -> Survey | None:
        """The master's survey, if it answers the record as it is now. Only this one is safe to act on."""
        latest_survey = self.latest_survey
        return (
            latest_survey
            if latest_survey and latest_survey.serial == self.record.serial and not latest_survey.refusal
            else None
        )

    def joined(self, member: Member) -> bool:
        """Return whether the master lists the member's present pod as part of the cluster."""
        return bool(
            self.latest_survey
            and member.pod
            and self.latest_survey.nodes.get(member.name) == member.pod.metadata.uid
        )

    def is_well(self, member: Member) -> bool:
        """Return whether the member is ready, reports itself healthy, and has joined."""
        return bool(member.ready and member.report and member.report.healthy and self.joined(member))

    def worst_trouble(self) -> Wait | None:
        """Return the trouble of the wanted member that is worst off, or None if all are well."""
        members = [member for member in self.wanted if not self.is_well(member)]
        return (
            self.trouble(max(members, key=lambda member: (member.stuck, not member.healthy)))
            if members
            else None
        )

    def trouble(self, member: Member) -> Wait:
        """Return why a member is not well."""
        if member.healthy:
            return Wait(Reason.NOT_JOINED, f"Waiting for the master to report that {member.name} has joined.")
        return pools.why_unhealthy(member)

    def keystore_wait(self) -> Wait | None:
        """Return why a member cannot take the secure settings, if one cannot."""
        problems = ((member.name, report(member).keystore_problem) for member in self.wanted)
        return next((Wait(Reason.SECRET_UNUSABLE, f"{name}: {why}.") for name, why in problems if why), None)

    def survey_wait(self) -> Wait:
        """Return why there is no survey that answers the record."""
        if not self.master or not self.latest_survey:
            return self.outage()
        if self.latest_survey.refusal:
            return Wait(Reason.ORDERS_REFUSED, f"{self.master.name}: {self.latest_survey.refusal}")
        return Wait(
            Reason.ORDERS_PENDING, f"Waiting for the master {self.master.name} to carry out its orders."
        )

    def outage(self) -> Wait:
        """Return why no master reports."""
        masters = [member for member in self.members if votes(member)]
        seeking = [
            member
            for member in masters
            if member.report and member.report.state in (Reason.NO_MASTER, Reason.NO_QUORUM)
        ]
        lost = [member for member in masters if member not in seeking and not member.healthy]
        if lost:
            return pools.why_unhealthy(max(lost, key=lambda member: (member.stuck, not member.ready)))
        if seeking:
            return pools.why_unhealthy(seeking[0])
        return Wait(Reason.NO_MASTER, "Waiting for the elected master to report.")

    def health_wait(self) -> Wait | None:
        """Return a Wait that explains the cluster's health, unless it is green or unknown."""
        survey = self.latest_survey
        if not survey or survey.health == GREEN:
            return None
        return Wait(f"Health{survey.health.title()}", f"Health is {survey.health}. {survey.cause}".strip())

    def _shards_can_spare(self, survey: Survey) -> bool:
        """Return whether any one node may go, as far as the shards are concerned.

        Yellow health that lasts, as with more replicas than nodes, is no obstacle unless a node has the only
        copy of a shard that another node could hold.
        """
        if survey.health == GREEN:
            return True
        if survey.health == RED or not survey.quiet or not survey.nodes.keys() <= survey.loads.keys():
            return False
        data_nodes = sum(search.holds_data(orders(member).setup.roles) for member in self.members)
        return data_nodes == 1 or not any(load.exposed for load in survey.loads.values())

    def assess(self) -> Assessment:
        """Return whether the cluster is ready and well, and the engine's part of its status."""
        survey = self.latest_survey
        record = self.record
        serving = [
            member for member in self.members if member.ready and orders(member).setup.roles != ("master",)
        ]
        unready: Wait | None = None
        if not survey:
            unready = self.outage()
        elif survey.health == RED:
            unready = self.health_wait()
        if not unready and not serving:
            unready = self.worst_trouble()
        if (
            not unready
            and self.view.cluster.status.phase in ("", "Creating")
            and not all(member.answered for member in (self.master, *serving) if member)
        ):
            unready = Wait(Reason.ORDERS_PENDING, "Waiting for the users to be created.")
        steady = not record.turn and not record.unvoted and all(map(self.is_well, self.members))
        return Assessment(
            unready=unready,
            well=bool(steady and survey and survey.health == GREEN),
            can_spare=bool(steady and survey and self._shards_can_spare(survey)),
            formed=bool(record.uuid or self.view.identity.version),
            roles={},
            status={
                "health": survey.health if survey else "unknown",
                "master": self.master.name if self.master else "",
                "uuid": record.uuid,
            },
        )
