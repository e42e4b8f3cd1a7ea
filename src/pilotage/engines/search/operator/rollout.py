"""A search cluster's part of the rolling restart, which is in `cluster/plan/rollout.py`.

A restart takes a search node's shards and its vote away for a while. Done at the wrong moment, it turns the
cluster red or leaves it without a master. So members restart one at a time, and the restart in progress is in
the record, as `turn`, where a new operator finds it.

Invariant: a node that has joined is restarted only in its turn, while every other member is well, and while
each shard of its that should have replicas has a started copy elsewhere. A turn ends when the node is back.

For example, a setting changes on data-0, data-1 and master-0:

1. `begin` picks data-1, finds nothing that blocks it, and records its turn (PrepareRestart).
2. The master's pilot stops the allocation of replicas, flushes, and reports a survey of that record.
3. `finish` checks again, gives data-1 the new setup (Configure), and has its server restart (RestartMember).
4. The new server joins, and `finish` ends the turn (MemberRejoined). Then come data-0 and, last, master-0.

If the setting stops data-1 from starting, its turn does not end, so no other member gets the setting. Once
the user reverts it, `update_broken` gives data-1 the old setup at once. A setting that the servers can take
while they run needs no turn: see `overrides.py`.
"""

from collections.abc import Iterator

from msgspec.structs import replace

from pilotage.api import meta, search, units
from pilotage.api.operation import DatabaseOperation
from pilotage.api.reasons import Reason
from pilotage.api.schema import Json, as_json
from pilotage.cluster.actions import RESTART, Action, Step
from pilotage.cluster.plan import nodepools
from pilotage.cluster.plan.operations import active
from pilotage.cluster.plan.rollout import (
    NEW_SETTINGS,
    Broken,
    Rollout,
    going,
    has_current_pilot,
    restarting_in_pod,
)
from pilotage.cluster.view import Member
from pilotage.controller.result import Wait
from pilotage.engines.search.operator import equivalence
from pilotage.engines.search.operator.overrides import Overrides
from pilotage.engines.search.operator.record import Restart
from pilotage.engines.search.operator.state import State, orders, report, votes
from pilotage.engines.search.orders import GREEN, RED

# The coldest tier is upgraded first. Shards move to colder tiers, and cannot move to an older version.
_TIERS = ("data_frozen", "data_cold", "data_warm")


class SearchRollout(Rollout):
    """The rolling restart of a search cluster. `begin` and `finish` divide `update_next` at the recorded turn."""

    def __init__(self, state: State, operation: DatabaseOperation | None) -> None:
        super().__init__(
            state.view, state.pools, [member for member in state.wanted if member.pod], operation
        )
        self._state = state
        self._overrides = Overrides(state)

    def update_broken(self) -> Action | None:
        """Update any member at once during a restore, and otherwise only one that does not run."""
        if self._state.view.restore:  # No client is served yet, and it may be waiting for a plugin.
            for member in self.outdated():
                if not member.leaving:
                    return self.configure(member) or self.restart(member)
        return super().update_broken()

    def begin(self, include_running: bool) -> Action | Wait | None:
        """Record the next member's turn, or return why it must wait.

        Without `include_running`, only a member that is down anyway gets a turn.
        """
        state = self._state
        if state.record.turn or state.record.bootstrap or state.view.restore:
            return None
        if step := self._configure_running():
            return step
        member = min(filter(self.cause, self._members), key=self.rank, default=None)
        if not member or not member.pod or going(member) or member.name in state.record.draining:
            return self._overrides_wait()
        if not (down := _is_down(state, member)) and not include_running:
            return None
        if wait := self.gate(member):
            return wait
        turn = Restart(member=member.name, pod=member.pod.metadata.uid, hold=not down)
        message = f"Preparing to restart {member.name} {self.cause(member)}."
        return state.record.change(Reason.PREPARE_RESTART, message, turn=turn)

    def _configure_running(self) -> Action | None:
        """Give its new setup to a member that runs as that asks already, so that its next start does too."""
        if self._overrides.pending:
            return None
        current = (member for member in self._members if not self.settings_cause(member))
        return next(filter(None, map(self.configure, current)), None)

    def _overrides_wait(self) -> Wait | None:
        state = self._state
        if not self._overrides.pending or not state.master:
            return None
        return Wait(
            Reason.ORDERS_PENDING, f"Waiting for the master {state.master.name} to try the new settings."
        )

    def finish(self) -> Action | Wait | None:
        """Return the next step of the turn in progress: restart the member, wait for it, or end the turn."""
        state = self._state
        record = state.record
        turn = record.turn
        if not turn:
            return None
        member = state.view.member(turn.member)
        if member not in state.wanted or member.name in record.draining:
            return record.change(
                Reason.RESTART_CANCELLED, f"{member.name} is leaving, so it is not restarted.", turn=None
            )
        if not _was_restarted(member, turn):
            cause = self.cause(member)
            if (
                cause
                and not state.survey
                and (state.latest_survey or (turn.hold and not _is_down(state, member)))
            ):
                return state.survey_wait()
            if not cause or member.claim_deleted:
                return record.change(
                    Reason.RESTART_CANCELLED, f"{member.name} needs no restart now.", turn=None
                )
            step = self.update(member)
            if isinstance(step, Wait):
                return record.change(Reason.RESTART_PUT_OFF, step.message, turn=None)
            return step
        # The master lists a server by its pod, and so cannot tell the old one in that pod from the new.
        same_pod = _has_pod(member, turn.pod) and not member.leaving
        outdated = report(member).setup != orders(member).setup.revision or report(member).keystore_stale
        if same_pod and report(member).up and outdated:
            return restarting_in_pod(member)
        if state.joined(member) and not member.leaving and (report(member).up or not same_pod):
            return record.change(Reason.MEMBER_REJOINED, f"{member.name} is back.", turn=None)
        if turn.hold and member.stuck:
            message = f"{member.name} does not start, so its shards may be rebuilt elsewhere."
            return record.change(Reason.RELEASE_SHARDS, message, turn=replace(turn, hold=False))
        return state.trouble(member)

    def broken(self) -> Iterator[Broken]:
        """Update a member that is not up, if it is stuck, has just been restarted, or has no cluster to join yet."""
        state = self._state
        turn = state.record.turn
        for member in state.members:
            restarted = (
                turn and turn.member == member.name and (turn.in_pod or not _has_pod(member, turn.pod))
            )
            fails = member.stuck or restarted or state.record.bootstrap
            if fails and not report(member).up and not going(member):
                # Its pilot takes up new settings by itself, since the server is not serving.
                yield Broken(member, reconfigure=True, cause=self.pod_cause(member))

    def new_settings(self, member: Member) -> Json | None:
        pool_plan = self._state.pool_plan(member)
        given = orders(member).setup
        if not pool_plan or equivalence.as_given(pool_plan.setup, given) == given:
            return None
        return {"setup": as_json(pool_plan.setup)}

    def live_settings(self, member: Member) -> Json | None:
        return None if self._overrides.pending or self.settings_cause(member) else self.new_settings(member)

    def settings_cause(self, member: Member) -> str:
        """Count settings that the member has yet to be given too, since it gets them only in its turn."""
        pool_plan = self._state.pool_plan(member)
        assert pool_plan
        if self._overrides.needs_restart(member, pool_plan.setup):
            return NEW_SETTINGS
        spec = self._state.view.cluster.spec
        signs_on = votes(member) and (spec.role_mappings or spec.security_config)
        if (spec.secure_settings or signs_on) and member.pod and not has_current_pilot(member):
            return "for a pilot that knows secure settings and single sign-on"
        return "for its new secure settings" if report(member).keystore_stale else ""

    def restart_server(self, member: Member, message: str) -> Step:
        """Record the order, unless the roles or the plugins change. The pod's labels and files follow those."""
        record, started, setup = self._state.record, report(member).started_with, orders(member).setup
        if not record.turn or not started or (started.roles, started.plugins) != (setup.roles, setup.plugins):
            return None
        return record.change(RESTART, message, turn=replace(record.turn, in_pod=True))

    def must_finish(self, member: Member) -> bool:
        """Finish any upgrade that a node has taken: shards cannot be copied to a node of an earlier release."""
        running = units.version(member.report.version if member.report else "")
        return bool(running) and running < units.version(self._state.view.identity.version)

    def rank(self, member: Member) -> tuple[bool, bool, bool, bool, int, str, int]:
        """Return the key by which members are restarted.

        First those that are down, then data nodes, then masters. The elected master is last, so that there is
        only one election. In an upgrade, those that are behind go before any other: until they have, a node of the
        new release may hold a shard's only copy.
        """
        state = self._state
        roles = orders(member).setup.roles
        tier = next((rank for rank, role in enumerate(_TIERS) if role in roles), len(_TIERS))
        place = nodepools.set_of(member.name), -meta.ordinal(member.name)
        urgency = not _is_down(state, member), not self.must_finish(member)
        return *urgency, votes(member), member == state.master, tier, *place

    def gate(self, member: Member) -> Wait | None:
        """Return why the member may not be restarted now, or None if that is safe."""
        state = self._state
        others = [other for other in state.wanted if other != member]
        if _is_down(state, member):
            # It may only be starting. If the new spec has just stopped another node, it must not stop this one.
            suspects = [other for other in others if _is_down(state, other) and not self.cause(other)]
            return state.trouble(suspects[0]) if suspects else None
        if not (survey := state.survey):
            return state.survey_wait()
        if unwell := [other for other in others if not state.is_well(other)]:
            return state.trouble(max(unwell, key=lambda other: other.stuck))
        if wait := state.keystore_wait():  # A new pod would not start.
            return wait
        if state.record.unvoted:
            return Wait(Reason.EXCLUDING_VOTER, f"Waiting for {state.record.unvoted} to leave.")
        running = (backup.metadata.name for backup in state.view.backups if backup.status.phase == "Running")
        if backup_name := next(running, ""):
            message = f"{member.name} is next to restart, which would cut the backup {backup_name} short."
            return Wait(Reason.BACKUP_RUNNING, f"{message} To go on at once, delete the backup.")
        if survey.health == GREEN:
            return None
        waiting = f"{member.name} is next to restart, but health is {survey.health}."
        # Lasting yellow health is no reason to wait: in an upgrade, a replica cannot follow to an older node.
        if survey.health == RED or not survey.quiet or member.name not in survey.loads:
            return Wait(f"Health{survey.health.title()}", f"{waiting} {survey.cause}".strip())
        alone = not any(
            search.holds_data(orders(other).setup.roles) for other in state.members if other != member
        )
        if (index := survey.loads[member.name].exposed) and not alone:
            return Wait(
                Reason.ONLY_COPY,
                f"{waiting} It has the only copy of a shard of {index}. {survey.cause}".strip(),
            )
        return None


def under_way(state: State) -> bool:
    """Return whether a rollout is in progress, and can go on without a person's help."""
    rollout = SearchRollout(state, active(state.view.operations))
    step = rollout.finish() or rollout.begin(include_running=not state.record.draining)
    return bool(
        step and step.reason != Reason.ONLY_COPY and not any(member.stuck for member in state.members)
    )


def _is_down(state: State, member: Member) -> bool:
    return not state.joined(member) if state.latest_survey else not report(member).up


def _has_pod(member: Member, uid: str) -> bool:
    return member.pod is not None and member.pod.metadata.uid == uid


def _was_restarted(member: Member, turn: Restart) -> bool:
    """Return whether the member's pod has been deleted in its turn, or its pilot told to restart the server."""
    return turn.in_pod or member.leaving or not _has_pod(member, turn.pod)
