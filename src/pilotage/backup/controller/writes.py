"""Builders for the writes of a backup plan. Each gives an empty list if nothing would change."""

from typing import Any

from pilotage.api.backup import BACKUP, FINALIZER, DatabaseBackup
from pilotage.api.schema import Kind
from pilotage.cluster.backup_plan import Write
from pilotage.controller import patches


def set_status(kind: Kind, resource: Any, status: object) -> list[Write]:
    patch = patches.status_patch(resource, status)
    return [Write("status", kind, patch)] if patch else []


def set_finalizer(backup: DatabaseBackup, present: bool) -> list[Write]:
    """Add or remove the finalizer, which keeps a backup's resource until its files are dealt with."""
    patch = patches.finalizer_patch(backup.metadata, FINALIZER, present)
    return [Write("patch", BACKUP, patch)] if patch else []
