"""Remarks on spec fields that are read only at creation, and have been edited since."""

from collections.abc import Iterator
from typing import Any

from pilotage.api.cluster import with_time
from pilotage.cluster.view import View
from pilotage.controller.result import Done


def add_remarks(view: View[Any], done: Done) -> Done:
    """Return `done` with a sentence added for each edit that has no effect."""
    return Done(" ".join(filter(None, (done.remark, *_trust_secret(view), *_from_backup(view)))))


def _trust_secret(view: View[Any]) -> Iterator[str]:
    named, identity = view.cluster.spec.trust_secret, view.identity
    if named and not identity.shared:
        yield "spec.trustSecret has no effect: it is read at creation, and this cluster was made without one."
    elif identity.shared and not named:
        yield "Taking spec.trustSecret out has no effect: the cluster keeps the CA and the seed that it has."
    elif identity.trust != named:
        when = "until `pilotage rotate --ca --passwords`"
        yield f"The cluster was made with the trustSecret {identity.trust}: {named} has no effect {when}."


def _from_backup(view: View[Any]) -> Iterator[str]:
    wanted, restore = view.cluster.spec.from_backup, view.identity.restore
    if wanted and restore and restore.chosen and with_time(wanted) != restore.wanted:
        yield f"The new spec.fromBackup has no effect: the cluster was restored from {restore.chosen.id}."
