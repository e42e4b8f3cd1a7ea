"""MySQL, as the operator's loop sees it."""

from msgspec.structs import replace

from pilotage.api import mysql
from pilotage.api.mysql import MySQLCluster
from pilotage.cluster.engine import Assessment
from pilotage.cluster.view import View
from pilotage.controller.result import Wait
from pilotage.engines.mysql import names
from pilotage.engines.mysql.operator import plan, resources, validation
from pilotage.engines.mysql.operator.rollout import MySQLRollout
from pilotage.engines.mysql.operator.state import State


class MySQL:
    """Implements `cluster.engine.Engine` for MySQLCluster."""

    name = names.ENGINE
    definition = mysql.DEFINITION
    encrypts = True
    problems = staticmethod(validation.problems)
    blueprint = staticmethod(resources.blueprint)
    orders = staticmethod(resources.orders)
    next_action = staticmethod(plan.next_action)

    def assess(self, view: View[MySQLCluster]) -> Assessment:
        state = State(view)
        deferred = MySQLRollout(state, resources.pool(view), None).deferred() if view.window_closed else ()
        return replace(state.assess(), deferred=deferred)

    def backup_members(self, view: View[MySQLCluster]) -> list[str] | Wait:
        return State(view).backup_members()

    def restored(self, view: View[MySQLCluster]) -> bool:
        """Whether the restore that the cluster was created from is complete.

        The first member has no data until it has all of it, and a healthy primary has set the passwords.
        """
        primary = State(view).serving
        return primary is not None and primary.healthy
