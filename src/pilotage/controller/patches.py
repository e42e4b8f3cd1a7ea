"""Merge patches that succeed only if the object has not changed since it was read."""

from typing import Any

from pilotage.api import meta
from pilotage.api.meta import Metadata
from pilotage.api.schema import Json, as_json


def metadata_patch(metadata: Metadata, **fields: Any) -> Json:
    """Return a patch that sets these fields of metadata, with the resourceVersion as its precondition."""
    return {"metadata": {"name": metadata.name, "resourceVersion": metadata.resource_version, **fields}}


def status_patch(resource: Any, status: object) -> Json | None:
    """Return the patch that gives a resource this status, or None if it has it already."""
    change = _difference(as_json(resource.status), as_json(status))
    return metadata_patch(resource.metadata) | {"status": change} if change else None


def finalizer_patch(metadata: Metadata, finalizer: str, present: bool) -> Json | None:
    """Return the patch that adds or removes a finalizer, or None if there is nothing to do.

    Kubernetes refuses a new finalizer on an object that is being deleted, so that gives None too.
    """
    finalizers = meta.with_finalizer(metadata.finalizers, finalizer, present)
    if finalizers is None or (present and metadata.deletion_timestamp):
        return None
    return metadata_patch(metadata, finalizers=finalizers)


def _difference(old: Json, new: Json) -> Json:
    """Return the merge patch that turns `old` into `new`."""
    changed = {key: value for key, value in new.items() if old.get(key) != value}
    nested = {k: _difference(old[k], v) for k, v in changed.items() if isinstance(old.get(k), dict)}
    return dict.fromkeys(old.keys() - new.keys()) | changed | nested
