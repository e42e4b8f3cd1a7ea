"""Telling the user when spec.replicaOf has no effect, because the record overrides it."""

from pilotage.api.mysql import MySQLCluster
from pilotage.cluster.view import View
from pilotage.engines.mysql.operator import upstream


def remark(view: View[MySQLCluster]) -> str:
    """Return a sentence for the status if spec.replicaOf is ignored, or an empty string."""
    known = upstream.read_record(view)
    wanted = view.cluster.spec.replica_of
    if known.source and not wanted:
        return f"Taking spec.replicaOf out has no effect: it follows {known.source.host} until `pilotage promote`."
    if wanted and wanted.epoch < known.epoch:
        return f"spec.replicaOf has no effect since the promotion: take it out, or set its epoch to {known.epoch}."
    return ""
