"""What can be wrong in a MySQLCluster by itself. `pilotage check` and the operator both ask here."""

from collections.abc import Iterator

from pilotage.api import mysql, times, units
from pilotage.api.mysql import MySQLCluster, MySQLSpec
from pilotage.api.pod import METRICS_PORT, PEER_PORT, PROBE_PORT
from pilotage.api.schema import Problem
from pilotage.cluster import validation
from pilotage.engines.mysql import names, settings
from pilotage.engines.mysql.operator import accounts, catalog, upgrade

LEAST_MEMORY = "768Mi"  # With the smallest buffer pool, a member holds about 550 MiB: see `bench/memory`.


def problems(cluster: MySQLCluster) -> list[Problem]:
    """Return what is wrong in the resource. With any problem, the operator changes nothing."""
    spec = cluster.spec
    return [
        *_basic_problems(cluster.metadata.name, spec),
        *settings.problems(settings.chosen(spec)),
        *accounts.problems(cluster),
        *validation.storage(("spec", "storage"), spec.storage),
        *validation.resources(("spec", "resources"), spec.resources),
        *validation.tls(spec.tls),
        *validation.service("primary", spec.services.primary),
        *validation.service("replicas", spec.services.replicas),
        *validation.maintenance(spec.maintenance),
        *validation.pod_template(("spec", "podTemplate"), spec.pod_template, names.CONTAINER, names.DATA),
    ]


def predicted_problems(cluster: MySQLCluster) -> list[Problem]:
    """Return what will fail once the cluster runs.

    Only `pilotage check` asks, so this holds up no running cluster.
    """
    spec = cluster.spec
    found = list(validation.memory(("spec",), spec.resources, LEAST_MEMORY))
    version = units.version(spec.version)
    if version >= (8, 4) and not spec.image and not upgrade.exists(version):
        releases = "after 8.4 come 9.0 to 9.7, and then 26.7 and on, by year and month"
        return [Problem(("spec", "version"), f"MySQL has no release {spec.version}: {releases}")]
    if spec.port == METRICS_PORT:
        found.append(Problem(("spec", "port"), f"the pilot uses port {spec.port}"))
    return [*found, *catalog.problems(spec)] if version >= (8, 4) else found


def _basic_problems(name: str, spec: MySQLSpec) -> Iterator[Problem]:
    if len(name) > mysql.MAX_NAME:
        yield Problem(
            ("metadata", "name"), f"it has {len(name)} characters, and may have at most {mysql.MAX_NAME}"
        )
    yield from validation.name(name)
    version = units.version(spec.version)
    if version < (8, 4):
        yield Problem(("spec", "version"), f"{spec.version} is too old: Pilotage runs MySQL 8.4 and later")
    elif len(version) == 2 and spec.version not in mysql.PINNED:
        yield Problem(
            ("spec", "version"),
            f"no patch release of {spec.version} is pinned: name one, as in {spec.version}.0",
        )
    if not 1 <= units.seconds(spec.failover.timeout) <= 600:
        yield Problem(("spec", "failover", "timeout"), "it must be between 1s and 10m")
    try:
        if spec.from_backup and spec.from_backup.time:
            times.parse(spec.from_backup.time)
    except ValueError as error:
        yield Problem(("spec", "fromBackup", "time"), str(error))
    if spec.replica_of and spec.replica_of.seed == "Backup" and not spec.from_backup:
        yield Problem(("spec", "replicaOf", "seed"), "Backup needs spec.fromBackup")
    if spec.replica_of and spec.replica_of.verify == "Issuer" and not spec.replica_of.ca_secret:
        yield Problem(
            ("spec", "replicaOf", "verify"), "Issuer needs a caSecret: a public authority issues to anyone"
        )
    if spec.port in (names.ADMIN_PORT, PROBE_PORT, PEER_PORT):
        yield Problem(("spec", "port"), f"the pilot uses port {spec.port}")
