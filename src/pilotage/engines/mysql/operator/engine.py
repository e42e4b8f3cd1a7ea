"""MySQL, as the operator's loop sees it."""

from pilotage.api import mysql
from pilotage.api.mysql import MySQLCluster
from pilotage.engines.mysql import names
from pilotage.engines.mysql.operator import layout, plan, validation
from pilotage.engines.mysql.operator.state import State
from pilotage.operator.engine import Assessment
from pilotage.operator.view import View


class MySQL:
    name = names.ENGINE
    definition = mysql.DEFINITION
    problems = staticmethod(validation.problems)
    blueprint = staticmethod(layout.blueprint)
    orders = staticmethod(layout.orders)
    next_action = staticmethod(plan.next_action)

    def assess(self, view: View[MySQLCluster]) -> Assessment:
        return State(view).assess()
