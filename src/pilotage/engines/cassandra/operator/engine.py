"""Cassandra's implementation of `Engine`, which is all that the cluster reconciler knows of it."""

from msgspec.structs import replace

from pilotage.api import cassandra
from pilotage.api.cassandra import CassandraCluster
from pilotage.api.schema import Json
from pilotage.cluster.actions import Outcome
from pilotage.cluster.engine import Assessment, Blueprint, cached_per_view
from pilotage.cluster.view import Member, View
from pilotage.controller.result import Wait
from pilotage.engines.cassandra import names
from pilotage.engines.cassandra.operator import assessment, backup, plan, resources, restore, validation
from pilotage.engines.cassandra.operator.rollout import CassandraRollout
from pilotage.engines.cassandra.operator.state import Ring


class Cassandra:
    """Reads each view as a `Ring`, and hands it to the module that answers the question."""

    name = names.ENGINE
    definition = cassandra.DEFINITION
    encrypts = True
    problems = staticmethod(validation.problems)

    def __init__(self) -> None:
        self._ring = cached_per_view(Ring)

    def blueprint(self, view: View[CassandraCluster]) -> Blueprint:
        return resources.blueprint(self._ring(view))

    def orders(self, view: View[CassandraCluster], member: Member) -> Json:
        return resources.orders_for(self._ring(view), member)

    def next_action(self, view: View[CassandraCluster]) -> Outcome:
        return plan.next_action(self._ring(view))

    def assess(self, view: View[CassandraCluster]) -> Assessment:
        ring = self._ring(view)
        deferred = CassandraRollout(ring, resources.pools(ring)).deferred() if view.window_closed else ()
        return replace(assessment.assess(ring), deferred=deferred)

    def backup_members(self, view: View[CassandraCluster]) -> list[str] | Wait:
        return backup.backup_members(self._ring(view))

    def restored(self, view: View[CassandraCluster]) -> bool:
        return restore.is_done(self._ring(view))
