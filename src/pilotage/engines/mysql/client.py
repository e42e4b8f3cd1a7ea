"""A MySQL cluster as the command line sees it."""

import re
from typing import TYPE_CHECKING

import msgspec

from pilotage.api import meta, operation, units
from pilotage.api.mysql import MySQLCluster
from pilotage.api.schema import Json
from pilotage.client.engine import Client
from pilotage.engines.mysql import names
from pilotage.engines.mysql.orders import Report
from pilotage.kube import kinds

if TYPE_CHECKING:
    from pilotage.kube.client import Kube


class MySQL(Client):
    """What the CLI needs to know about MySQL: where the primary is, and how to show a pilot's report."""

    name = infix = names.ENGINE
    process = "mysqld"
    operations = operation.VERBS
    has_primary = True

    async def primary(self, kube: "Kube", namespace: str, name: str) -> tuple[str, str]:
        """Return the pod that the write Service selects, and its epoch. Both are empty if there is none."""
        service = await kube.get(kinds.SERVICE, namespace, names.primary_service(name))
        if not service:
            return "", ""
        pod = service["spec"].get("selector", {}).get(meta.POD_NAME, "")
        return pod, service["metadata"].get("annotations", {}).get(meta.EPOCH, "")

    def clusters_of(self, pod: str) -> list[str]:
        """Return the cluster that a pod of this name would belong to, if any."""
        return re.findall(rf"^(.+)-{self.infix}-[0-9]+$", pod)

    def failover_seconds(self, cluster: MySQLCluster) -> float:
        return units.seconds(cluster.spec.failover.timeout)

    def notes(self, report: Json) -> list[str]:
        """Return the lines that tell a user what in a member's report needs attention."""
        facts = msgspec.convert(report, Report)
        found = [f"pending: {facts.pending}"] if facts.pending else []
        if facts.needs_restart:
            found.append(f"needs a restart for {', '.join(facts.needs_restart)}")
        if saved := facts.rescue:
            if saved.file.endswith(".binlog"):
                found.append(f"saved {saved.count} diverged transaction(s) in {saved.file} ({saved.gtids})")
            else:
                found.append(
                    f"kept its old data in {saved.file}, as it may hold rows that no other member has"
                )
        return found

    def holdings(self, report: Json) -> Json:
        """Return what data a member says that it holds."""
        facts = msgspec.convert(report, Report)
        holds = "".join(facts.holds.split())
        return {"data": facts.has_data, "intact": facts.intact, "marker": facts.marker, "holds": holds}
