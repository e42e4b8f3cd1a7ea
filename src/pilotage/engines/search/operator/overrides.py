"""Which changes of `config` the running servers can take as cluster settings, with no restart.

A server reads its file only when it starts, but a dynamic setting can be overridden for the whole cluster.

Invariant: a setting is overridden only with a value that every pool asked for, and no override stays once every
server has been started with its pool's settings.

For example, the user sets `search.max_buckets`:

1. `wanted` has it, since no server was started with it. The elected master's pilot sets it, and says so.
2. `needs_restart` is then false for every member, so each is given its new setup with no restart.
3. Weeks later, the last server has restarted for another cause. `wanted` is empty, and the override is removed.

Had the server refused it in step 1, the members would have restarted in turn.
"""

from fnmatch import fnmatchcase
from functools import cached_property

from pilotage.cluster.plan.rollout import has_current_pilot
from pilotage.cluster.view import Member
from pilotage.engines.search.operator import equivalence
from pilotage.engines.search.operator.state import State, orders, report, votes
from pilotage.engines.search.orders import Overridden, Settings, Setup
from pilotage.engines.search.settings import AWARENESS

# Pilotage sets these at run time for other ends, or could not take them back.
_NEVER = (AWARENESS, "cluster.remote.*", "cluster.blocks.*")


class Overrides:
    """One reconciliation's view of the overrides."""

    def __init__(self, state: State) -> None:
        self._state = state
        self._members = [member for member in state.members if member.pilot]

    @cached_property
    def wanted(self) -> Settings:
        """The settings that the elected master is to set for the whole cluster.

        While any is needed, the earlier ones stay too: the server checks some against each other, and not
        against its file. One that the pools no longer share stays until those that rely on it have restarted.
        """
        state = self._state
        voters = [member for member in self._members if votes(member)]
        if state.view.restore or any(member.pod and not has_current_pilot(member) for member in voters):
            return {}
        earlier = {name: value for member in voters for name, value in orders(member).overrides.items()}
        needed = {
            name: value for name, value in (earlier | self._shared).items() if self._lacked(name, value)
        }
        kept = {name: value for name, value in self._shared.items() if name in earlier}
        return needed and kept | needed

    @cached_property
    def _shared(self) -> Settings:
        """The settings for which every pool asks for the same value, and which may be overridden."""
        asked = [plan.setup.settings for plan in self._state.pool_plans if plan.wanted]
        return {
            name: value
            for name, value in (asked[0] if asked else {}).items()
            if all(equivalence.same(name, value, other.get(name)) for other in asked)
            and "${" not in str(value)  # Only in its file does the server fill in variables.
            and not any(fnmatchcase(name, pattern) for pattern in _NEVER)
        }

    def _lacked(self, name: str, value: str | tuple[str, ...]) -> bool:
        """Return whether a member is to have this value, and runs or would start with another."""

        def has(setup: Setup) -> bool:
            return equivalence.same(name, value, setup.settings.get(name))

        return any(
            has(plan.setup)
            and not (has(orders(member).setup) and has(report(member).started_with or plan.setup))
            for member in self._members
            if (plan := self._state.pool_plan(member))
        )

    @property
    def _answer(self) -> Overridden:
        master = self._state.master
        return (report(master).overridden if master else None) or Overridden()

    @property
    def pending(self) -> bool:
        """Whether there is a master, which has yet to say which of the wanted settings it could set."""
        return self._state.master is not None and self._answer.asked != self.wanted

    @cached_property
    def _in_force(self) -> Settings:
        """The overrides that the master has set, with those that it has yet to try. With no master, none count."""
        if not self._state.master:
            return {}
        answer = self._answer
        refused = {name for name in answer.refused if answer.asked.get(name) == self.wanted.get(name)}
        return {name: value for name, value in self.wanted.items() if name in self._shared.keys() - refused}

    def needs_restart(self, member: Member, setup: Setup) -> bool:
        """Return whether the member's server must restart to run with this setup."""
        reported = report(member)
        if not reported.started_with:  # It has no server yet, or a pilot that does not say.
            given = orders(member).setup
            return equivalence.as_given(setup, given) != given or reported.setup not in ("", given.revision)
        return not equivalence.runs_as(reported.started_with, self._in_force, setup)
