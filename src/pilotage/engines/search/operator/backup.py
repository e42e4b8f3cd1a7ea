"""When a search cluster can be backed up, and what its pilots are told of stores and of a restore."""

from pilotage.api.backup import StoreSpec
from pilotage.api.reasons import Reason
from pilotage.api.restore import Restore
from pilotage.cluster.resources import backup_stores
from pilotage.controller.result import Wait
from pilotage.engines.search.operator import rollout
from pilotage.engines.search.operator.state import State, report
from pilotage.engines.search.orders import RED


def backup_members(state: State) -> tuple[str] | Wait:
    """Return the member that takes a snapshot, which is the elected master, or why none can be taken now."""
    if not state.master or not state.latest_survey:
        return state.outage()
    if state.latest_survey.health == RED:
        return Wait(
            Reason.HEALTH_RED,
            f"Health is red, so a snapshot would lack shards. {state.latest_survey.cause}".strip(),
        )
    if rollout.under_way(state):
        return Wait(Reason.ROLLING, "Waiting for the members to restart.")
    return (state.master.name,)


def restored(state: State) -> bool:
    """Return whether a pilot of this cluster reports the chosen backup as restored."""
    assert state.view.restore and state.view.restore.chosen
    wanted = state.view.restore.chosen.id, state.record.uuid
    return any((reported.restored, reported.uuid) == wanted for reported in map(report, state.members))


def stores_needing_keys(state: State) -> tuple[StoreSpec, ...]:
    """Return the stores whose credentials every search node needs.

    A backup may still have work in a store whose BackupStore has been deleted.
    """
    view = state.view
    busy = (
        backup.status.store
        for backup in view.backups
        if backup.status.phase in ("Running", "Expiring")
        or backup.status.leftovers
        or backup.metadata.deletion_timestamp
    )
    source = view.restore.place.store if view.restore and view.restore.place else None
    specs = (*(store.spec for store in backup_stores.used(view)), *busy, source)
    return tuple(dict.fromkeys(spec for spec in specs if spec and spec.credentials_secret))


def restore_order(state: State) -> Restore | None:
    """Return the restore to begin, once every search node is there to take its share of the shards."""
    wanted = state.view.restore
    reports = [report(member) for member in state.wanted]
    ready = state.record.uuid and all(reported.master and reported.unlocked for reported in reports)
    return (
        wanted
        if wanted and wanted.chosen and ready and not rollout.SearchRollout(state, None).outdated()
        else None
    )
