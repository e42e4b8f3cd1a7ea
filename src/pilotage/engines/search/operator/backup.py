"""When a search cluster can be backed up, and what its pilots are told of stores and of a restore."""

from pilotage.api.backup import StoreSpec
from pilotage.api.restore import Restore
from pilotage.cluster.resources import backup_stores
from pilotage.controller.result import Wait
from pilotage.engines.search.operator import rollout
from pilotage.engines.search.operator.state import State, report
from pilotage.engines.search.orders import RED


def takers(state: State) -> tuple[str] | Wait:
    if not state.master or not state.latest:
        return state.outage()
    if state.latest.health == RED:
        return Wait(
            "HealthRed", f"Health is red, so a snapshot would lack shards. {state.latest.cause}".strip()
        )
    if rollout.under_way(state):
        return Wait("Rolling", "Waiting for the members to restart.")
    return (state.master.name,)


def restored(state: State) -> bool:
    assert state.view.restore and state.view.restore.chosen
    wanted = state.view.restore.chosen.id, state.memory.uuid
    return any((reported.restored, reported.uuid) == wanted for reported in map(report, state.members))


def locked(state: State) -> tuple[StoreSpec, ...]:
    """The stores whose keys every node needs. A backup may have work in one whose BackupStore is gone."""
    view = state.view
    busy = (
        backup.status.store
        for backup in view.backups
        if backup.status.phase in ("Running", "Expiring")
        or backup.status.leftovers
        or backup.metadata.deletion_timestamp
    )
    source = view.restore.place.store if view.restore and view.restore.place else None
    every = (*(store.spec for store in backup_stores.used(view)), *busy, source)
    return tuple(dict.fromkeys(spec for spec in every if spec and spec.credentials_secret))


def restore(state: State) -> Restore | None:
    """Once every node is there to take its share of the shards."""
    wanted, reports = state.view.restore, [report(member) for member in state.wanted]
    ready = state.memory.uuid and all(reported.master and reported.unlocked for reported in reports)
    return wanted if wanted and wanted.chosen and ready and not rollout.due(state, None) else None
