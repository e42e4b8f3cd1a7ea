"""The Engine and BackupPolicy of Elasticsearch and OpenSearch: the cluster controller's entry points."""

from functools import partial

from msgspec.structs import replace

from pilotage.api.schema import Json, Problem, as_json
from pilotage.api.search import SearchCluster
from pilotage.cluster.actions import Outcome
from pilotage.cluster.engine import Assessment, Blueprint, cached_per_view
from pilotage.cluster.view import Member, View
from pilotage.controller.result import Wait
from pilotage.engines.search import flavours
from pilotage.engines.search.operator import backup, pilot_orders, plan, validation
from pilotage.engines.search.operator.rollout import SearchRollout
from pilotage.engines.search.operator.state import State


class _Search:
    """The engine of either flavour. Each method works on a State, which is built once for each view."""

    encrypts = False

    def __init__(self, flavour: flavours.Flavour) -> None:
        self._flavour = flavour
        self.name = flavour.name
        self.definition = flavour.definition
        self._state = cached_per_view(partial(State, flavour))

    def problems(self, cluster: SearchCluster) -> list[Problem]:
        return validation.problems(self._flavour, cluster)

    def blueprint(self, view: View[SearchCluster]) -> Blueprint:
        return self._state(view).blueprint()

    def orders(self, view: View[SearchCluster], member: Member) -> Json:
        return as_json(pilot_orders.orders_for(self._state(view), member))

    def next_action(self, view: View[SearchCluster]) -> Outcome:
        return plan.next_action(self._state(view))

    def assess(self, view: View[SearchCluster]) -> Assessment:
        state = self._state(view)
        deferred = SearchRollout(state, None).deferred() if view.window_closed else ()
        return replace(state.assess(), deferred=deferred)

    def backup_members(self, view: View[SearchCluster]) -> tuple[str] | Wait:
        return backup.backup_members(self._state(view))

    def restored(self, view: View[SearchCluster]) -> bool:
        return backup.restored(self._state(view))


class Elasticsearch(_Search):
    """The engine for Elasticsearch clusters."""

    def __init__(self) -> None:
        super().__init__(flavours.ELASTICSEARCH)


class OpenSearch(_Search):
    """The engine for OpenSearch clusters."""

    def __init__(self) -> None:
        super().__init__(flavours.OPENSEARCH)
