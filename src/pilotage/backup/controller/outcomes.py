"""Keeps a finished backup's status in an annotation too.

A tool such as Velero brings objects back with no status. Without the annotation, every old backup would be taken
again, and the files of the real ones would never expire.
"""

import msgspec
from msgspec.structs import replace

from pilotage.api import stored
from pilotage.api.backup import BACKUP, OUTCOME, BackupStatus, DatabaseBackup
from pilotage.api.schema import Model
from pilotage.backup.controller.writes import set_status
from pilotage.cluster.backup_plan import Write
from pilotage.controller.patches import metadata_patch
from pilotage.errors import Refusal

FORMAT = 1


class Outcome(Model, frozen=True, kw_only=True, omit_defaults=False):
    """The annotation."""

    format: int = FORMAT
    of: str  # NAMESPACE/NAME, so that a copy of the manifest under another name is a new backup.
    status: BackupStatus


def save(backup: DatabaseBackup) -> list[Write]:
    """Return the write that brings the annotation of a finished backup up to date, if it is not."""
    status = backup.status
    if not status.finished or status.tested == "Running" or backup.metadata.deletion_timestamp:
        return []
    lasting = status if status.phase == "Failed" else replace(status, message="")
    text = msgspec.json.encode(Outcome(of=_title(backup), status=lasting)).decode()
    if backup.metadata.annotations.get(OUTCOME) == text:
        return []
    return [Write("patch", BACKUP, metadata_patch(backup.metadata, annotations={OUTCOME: text}))]


def bring_back(backup: DatabaseBackup) -> list[Write]:
    """Return the write that gives an unfinished backup the status in its annotation, if it has one."""
    if backup.status.finished or not (text := backup.metadata.annotations.get(OUTCOME)):
        return []
    try:
        outcome = stored.decode(text, Outcome, FORMAT, f"The annotation {OUTCOME}")
    except Refusal as refusal:
        return set_status(BACKUP, backup, BackupStatus(phase="Failed", message=str(refusal)))
    if outcome.of != _title(backup):
        return []
    message = outcome.status.message or f"It is in the store as {outcome.status.id}."
    return set_status(BACKUP, backup, replace(outcome.status, message=message))


def _title(backup: DatabaseBackup) -> str:
    return f"{backup.metadata.namespace}/{backup.metadata.name}"
