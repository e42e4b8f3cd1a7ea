"""Telling the user of the fields of a MySQL spec that have no effect."""

from pilotage.api.mysql import MySQLCluster
from pilotage.cluster.view import View
from pilotage.engines.mysql import settings
from pilotage.engines.mysql.operator import upstream


def remark(view: View[MySQLCluster]) -> str:
    """Return a sentence for the status on each field that is ignored."""
    has_tmpdir = any(settings.stem(key) == "tmpdir" for key in view.cluster.spec.config)
    tmpdir = "config.tmpdir has no effect: temporary files are on the member's volume." if has_tmpdir else ""
    return f"{_of_source(view)} {tmpdir}".strip()


def _of_source(view: View[MySQLCluster]) -> str:
    """Return a sentence if the record overrides spec.replicaOf, or an empty string."""
    known = upstream.read_record(view)
    wanted = view.cluster.spec.replica_of
    if known.source and not wanted:
        return f"Taking spec.replicaOf out has no effect: it follows {known.source.host} until `pilotage promote`."
    if wanted and wanted.epoch < known.epoch:
        return f"spec.replicaOf has no effect since the promotion: take it out, or set its epoch to {known.epoch}."
    return ""
