"""MySQL's part of the rolling restart, which is in `cluster/plan/rollout.py`.

Replicas go first, and the primary hands over before it restarts. A setting needs a restart only if SET GLOBAL
cannot change it.

Invariant: a member that works is restarted or reconfigured only while every other member is well.
"""

from collections.abc import Iterator

from pilotage.api.operation import DatabaseOperation
from pilotage.api.schema import Json, as_json
from pilotage.cluster.actions import Step
from pilotage.cluster.engine import Pool
from pilotage.cluster.plan import maintenance
from pilotage.cluster.plan.rollout import HOLD, Broken, Hold, Rollout
from pilotage.cluster.view import Member
from pilotage.engines.mysql import equivalence, names
from pilotage.engines.mysql.operator import link, resources, scaling, switchover
from pilotage.engines.mysql.operator.state import State, orders, report

_NEWER_PILOT = "for a pilot that can verify and filter the source"
PATIENCE = 600.0  # Seconds for which a roll lets a DDL statement or a long transaction on the primary go on.


class MySQLRollout(Rollout):
    """The rolling restart of a MySQL cluster. `update_next` is for one whose primary serves."""

    def __init__(self, state: State, pool: Pool, operation: DatabaseOperation | None) -> None:
        highest_first = state.wanted[::-1]  # Members of equal `rank` go in this order.
        super().__init__(state.view, [pool], highest_first, operation)
        self._state = state
        self._pool = pool

    def broken(self) -> Iterator[Broken]:
        """Yield the members with what each may skip the gate for, if it is outdated. The primary is last.

        One that fails or has no data may take new settings, and one that cannot run may be restarted.
        """
        state = self._state
        members = sorted(
            map(state.view.member, self._pool.members), key=lambda member: member == state.primary
        )
        for member in members:
            idle = bool(member.report and (member.report.failing or not report(member).has_data))
            # With only a sidecar broken, the server works, and is protected like any other.
            restart = member.broken and (not _works(member) or all(map(_works, members)))
            cause = (self.pod_cause(member) or self.settings_cause(member)) if restart else ""
            yield Broken(member, idle, cause, "which cannot run")

    def pod_cause(self, member: Member) -> str:
        """Name a pilot that is too old before a new pod spec."""
        urgent = self.urgent_cause(member)
        return urgent if urgent == _NEWER_PILOT else super().pod_cause(member)

    def urgent_cause(self, member: Member) -> str:
        """Add a pilot that is too old for `replicaOf`, unless a new pod would get the same one."""
        view = self._state.view
        if (
            member.pod
            and link.needs_newer_pilot(view, member)
            and not maintenance.template_waits(view, self._pool)
        ):
            return _NEWER_PILOT
        return super().urgent_cause(member)

    def new_settings(self, member: Member) -> Json | None:
        wanted = equivalence.as_given(resources.wanted_settings(self._state.view), orders(member).settings)
        return None if orders(member).settings == wanted else {"settings": as_json(wanted) or None}

    def live_settings(self, member: Member) -> Json | None:
        """Leave out the settings that another member has found to need a restart.

        Only mysqld knows which those are. So the first replica gets them all, and keeps the static ones for its
        next start. The others do not, so a crash cannot bring a bad one to more than one member.
        """
        static = {name for other in self._state.wanted for name in report(other).needs_restart}
        static -= set(report(member).needs_restart)
        given = orders(member).settings
        wanted = equivalence.as_given(resources.wanted_settings(self._state.view), given)
        live = {name: value for name, value in wanted.items() if name not in static}
        live |= {name: value for name, value in given.items() if name in static}
        return None if live == given else {"settings": as_json(live) or None}

    def settings_cause(self, member: Member) -> str:
        static = report(member).needs_restart if member.answered else ()
        return f"for {', '.join(static)}" if static else ""

    def rank(self, member: Member) -> tuple[bool, bool]:
        """Put replicas first: any that is unwell, and then from the highest ordinal.

        So the primary moves once, to a member that is up to date.
        """
        return member == self._state.primary, self._state.well(member)

    def gate(self, member: Member) -> Hold | None:
        """Hold until the voters are those of the spec, and every other member is well."""
        state = self._state
        others = (other for other in state.wanted if other != member)
        return None if scaling.voters_match_spec(state) and all(map(state.well, others)) else HOLD

    def before_restart(self, member: Member) -> Step | Hold:
        """Hold until the member has carried out its orders. Then have a primary hand over."""
        state = self._state
        if not member.answered or report(member).pending:
            return HOLD
        if member == state.primary and len(state.wanted) > 1:
            why = f"to restart it {self.cause(member)}"
            return switchover.hand_over(state, member, "roll", why, patience=PATIENCE)
        return None


def _works(member: Member) -> bool:
    """Whether the member's mysqld runs and is healthy, whatever its sidecars do."""
    running = member.pod is not None and member.pod.runs(names.CONTAINER) and not member.leaving
    return running and member.report is not None and member.report.healthy
