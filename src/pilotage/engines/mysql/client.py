"""A MySQL cluster as the command line sees it."""

import re
from collections.abc import Sequence
from typing import TYPE_CHECKING

import msgspec

from pilotage.api import meta, units
from pilotage.api.mysql import MySQLCluster
from pilotage.api.schema import Json
from pilotage.engines.mysql import names
from pilotage.engines.mysql.orders import Report
from pilotage.errors import Refusal
from pilotage.kube import kinds

if TYPE_CHECKING:
    from pilotage.kube.client import Kube

ENGINE = names.ENGINE
CONTAINER = names.CONTAINER
MEMBER_PYTHON = ("/pilotage/bin/python3", "-I")
IMAGE_PYTHON = ("/opt/pilotage/runtime/bin/python3", "-I")
# Whole in the command, so that it works whichever release of the pilot the pod has.
KILL_MYSQLD = """\
import contextlib, os, pathlib, sys
killed = 0
for process in pathlib.Path("/proc").glob("[0-9]*"):
    with contextlib.suppress(OSError):
        if (process / "comm").read_text() == "mysqld\\n":
            os.kill(int(process.name), 9)
            killed += 1
sys.exit(0 if killed else "no mysqld is running")
"""


async def primary(kube: "Kube", namespace: str, name: str) -> tuple[str, str]:
    service = await kube.get(kinds.SERVICE, namespace, names.primary_service(name))
    if not service:
        return "", ""
    pod = service["spec"].get("selector", {}).get(meta.POD_NAME, "")
    return pod, service["metadata"].get("annotations", {}).get(meta.EPOCH, "")


def cluster_of(pod: str) -> str:
    match = re.fullmatch(rf"(.+)-{ENGINE}-[0-9]+", pod)
    return match[1] if match else ""


def failover_seconds(cluster: MySQLCluster) -> float:
    return units.seconds(cluster.spec.failover.timeout)


def credentials(cluster: MySQLCluster, user: str | None) -> str:
    name = cluster.metadata.name
    secrets = {names.ADMIN: names.admin_secret(name)}
    secrets |= {each.name: names.user_secret(name, each) for each in cluster.spec.users}
    if user is not None and user not in secrets:
        raise Refusal(f"{name} has no user {user!r}: it has {', '.join(map(repr, secrets))}.")
    return secrets[user or names.ADMIN]


def shell(secret: str, arguments: Sequence[str]) -> list[str]:
    return [*MEMBER_PYTHON, "-m", "pilotage.engines.mysql.shell", secret, *arguments]


def crash() -> list[str]:
    return [*MEMBER_PYTHON, "-S", "-c", KILL_MYSQLD]


def writers(credentials_folder: str) -> list[str]:
    return [*IMAGE_PYTHON, "-m", "pilotage.engines.mysql.writers", credentials_folder]


def notes(report: Json) -> list[str]:
    facts = msgspec.convert(report, Report)
    found = [f"pending: {facts.pending}"] if facts.pending else []
    if facts.needs_restart:
        found.append(f"needs a restart for {', '.join(facts.needs_restart)}")
    if saved := facts.rescue:
        found.append(f"saved {saved.count} diverged transaction(s) in {saved.file} ({saved.gtids})")
    return found


def holdings(report: Json) -> Json:
    facts = msgspec.convert(report, Report)
    holds = "".join(facts.holds.split())
    return {"data": facts.has_data, "intact": facts.intact, "marker": facts.marker, "holds": holds}
