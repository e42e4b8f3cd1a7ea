"""Finds what is wrong in a CassandraCluster's spec by itself, for `pilotage check` and the operator."""

import re
from collections.abc import Iterator

from pilotage.api import cassandra
from pilotage.api.cassandra import CassandraCluster, CassandraSpec
from pilotage.api.schema import Problem
from pilotage.cluster import pool_validation, validation
from pilotage.engines.cassandra import names, settings
from pilotage.engines.cassandra.operator import upgrade
from pilotage.engines.cassandra.orders import SIMPLE

MIN_MEMORY = "1Gi"
_ONE_SELECT = r"""\s*SELECT\b(?:'[^']*'|"[^"]*"|[^'";])*;?\s*"""
_HOST = r"[A-Za-z0-9]([-A-Za-z0-9.]*[A-Za-z0-9])?"


def problems(cluster: CassandraCluster) -> list[Problem]:
    spec = cluster.spec
    base = names.base(cluster.metadata.name)
    return [
        *pool_validation.problems(cluster, base, names.CONTAINER, names.DATA, settings.problems),
        *_basics(spec),
        *_pools(spec),
        *_datacenters(spec),
        *_keyspaces(spec),
        *_users(cluster.metadata.name, spec),
    ]


def _basics(spec: CassandraSpec) -> Iterator[Problem]:
    if upgrade.series(spec.version) not in names.PINNED:
        yield Problem(
            ("spec", "version"), f"Pilotage runs Cassandra {' and '.join(names.PINNED)}, not {spec.version}"
        )
    if spec.services.client.dual_stack:
        yield Problem(("spec", "services", "client", "ipFamilyPolicy"), "a ring serves only IPv4")
    if "IPv6" in spec.services.client.ip_families:
        yield Problem(("spec", "services", "client", "ipFamilies"), "a ring serves only IPv4")
    if spec.repair.schedule:
        yield from validation.cron(("spec", "repair", "schedule"), spec.repair.schedule)
    if not spec.cluster_name.isprintable():
        yield Problem(("spec", "clusterName"), "it has a character that cannot be printed")
    if spec.from_backup and spec.external_seeds:
        yield Problem(("spec", "fromBackup"), "a restore founds a ring, and so cannot have externalSeeds")
    check = spec.from_backup.check if spec.from_backup else None
    if check and check.query and not re.fullmatch(_ONE_SELECT, check.query, re.IGNORECASE):
        yield Problem(("spec", "fromBackup", "check", "query"), "give one SELECT statement")
    for index, seed in enumerate(spec.external_seeds):
        if not re.fullmatch(_HOST, seed):
            yield Problem(
                ("spec", "externalSeeds", index), f"{seed!r} is neither a DNS name nor an IPv4 address"
            )


def _pools(spec: CassandraSpec) -> Iterator[Problem]:
    if not spec.external_seeds and not any(pool.replicas for pool in spec.node_pools):
        yield Problem(("spec", "nodePools"), cassandra.NO_NODE)
    for index, pool in enumerate(spec.node_pools):
        path = ("spec", "nodePools", index)
        if pool.datacenter in ("class", SIMPLE):
            yield Problem(
                (*path, "datacenter"), f"{pool.datacenter!r} has another meaning in a keyspace's replication"
            )
        yield from validation.memory(
            path if pool.resources else ("spec",), pool.resources or spec.resources, MIN_MEMORY
        )


def _datacenters(spec: CassandraSpec) -> Iterator[Problem]:
    yield from validation.repeats(("spec", "datacenters"), spec.datacenters)
    for index, datacenter in enumerate(spec.datacenters):
        path = ("spec", "datacenters", index)
        if datacenter.rebuild_from == datacenter.name:
            yield Problem((*path, "rebuildFrom"), "a datacenter cannot be filled from itself")
        for keyspace in datacenter.replication:
            if keyspace in names.SYSTEM_KEYSPACES:
                yield Problem((*path, "replication", keyspace), "Pilotage replicates the system keyspaces")
            elif not re.fullmatch(r"[A-Za-z0-9_]{1,48}", keyspace):
                yield Problem((*path, "replication", keyspace), "this is not the name of a keyspace")


def _keyspaces(spec: CassandraSpec) -> Iterator[Problem]:
    yield from validation.repeats(("spec", "keyspaces"), spec.keyspaces)
    elsewhere = {entry.name: entry.replication for entry in spec.datacenters}
    for index, keyspace in enumerate(spec.keyspaces):
        path = ("spec", "keyspaces", index)
        if keyspace.name.lower() in (
            *names.SYSTEM_KEYSPACES,
            *names.LOCAL_KEYSPACES,
            *names.VIRTUAL_KEYSPACES,
        ):
            yield Problem((*path, "name"), "this is a system keyspace, which Pilotage or the server manages")
        if not any(keyspace.replication.values()):
            yield Problem((*path, "replication"), "give the keyspace a replica in at least one datacenter")
        for name, factor in keyspace.replication.items():
            size = sum(pool.replicas for pool in spec.node_pools if pool.datacenter == name)
            if name in ("class", SIMPLE) or not re.fullmatch(cassandra.PLACE, name):
                yield Problem((*path, "replication", name), "give a factor for each datacenter, by its name")
            elif 0 < size < factor:
                yield Problem(
                    (*path, "replication", name), f"{factor} replicas need more than its {size} nodes"
                )
            elif (other := elsewhere.get(name, {}).get(keyspace.name, factor)) != factor:
                yield Problem(
                    (*path, "replication", name), f"it is {factor} here, and {other} in spec.datacenters"
                )


def _users(cluster: str, spec: CassandraSpec) -> Iterator[Problem]:
    base = names.base(cluster)
    reserved = (names.ADMIN, names.PILOT, names.MANAGED, names.DEFAULT_LOGIN)
    yield from validation.users(base, spec.users, lambda name: name.lower() in reserved)
    if spec.users and spec.external_seeds:
        yield Problem(
            ("spec", "users"), "with externalSeeds, the cluster that founded the ring has the users"
        )
    for index, user in enumerate(spec.users):
        path = ("spec", "users", index)
        if not user.name.isprintable():
            yield Problem((*path, "name"), f"{user.name!r} has a character that cannot be printed")
        if user.secret(base) == names.pilot_secret(cluster):
            yield Problem((*path, "secretName"), "the pilots' own login is in this Secret: give another")
