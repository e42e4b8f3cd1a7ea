"""Finds the mistakes in a search cluster's spec, for both `pilotage check` and the operator."""

import re
from collections.abc import Iterator

from pilotage.api import search, units
from pilotage.api.schema import Problem
from pilotage.api.search import Grant, SearchCluster, SearchSpec
from pilotage.cluster import pool_validation, validation
from pilotage.engines.search import check_query, names, security_config, settings
from pilotage.engines.search.flavours import OPENSEARCH, Flavour
from pilotage.errors import Refusal

# Beside its heap, which is half the limit, a node needs 300 MiB and more for its modules: see `bench/memory`.
LEAST_MEMORY = "1Gi"
LEAST_ONCE_FORMED = "512Mi"  # A cluster that runs with less than the least must stay open to changes.
# Pilotage's own users, and those that one of the servers has built in.
_RESERVED = (
    *(names.ADMIN, names.PILOT_USER, "elastic", "kibana", "kibana_system", "logstash_system"),
    *("beats_system", "apm_system", "remote_monitoring_user"),
)


def problems(flavour: Flavour, cluster: SearchCluster) -> list[Problem]:
    spec, base = cluster.spec, flavour.base(cluster.metadata.name)
    return [
        *pool_validation.problems(cluster, base, flavour.name, flavour.data, settings.problems),
        *_basics(flavour, spec),
        *_pools(flavour, spec),
        *_memory(cluster),
        *_tiers(flavour, cluster),
        *validation.users(base, spec.users, lambda name: name in _RESERVED),
        *_users(spec),
        *_sign_on(flavour, spec),
        *_secure_settings(spec),
        *_remotes(spec),
        *_check(spec),
    ]


def _basics(flavour: Flavour, spec: SearchSpec) -> Iterator[Problem]:
    if units.version(spec.version)[0] < flavour.oldest:
        message = f"{spec.version} is too old: Pilotage runs {flavour.title} {flavour.oldest} and later"
        yield Problem(("spec", "version"), message)
    yield from validation.repeats(("spec", "plugins"), spec.plugins)
    yield from validation.repeats(("spec", "remoteClusters"), spec.remote_clusters)


def _pools(flavour: Flavour, spec: SearchSpec) -> Iterator[Problem]:
    if not any(search.votes(pool.roles) for pool in spec.node_pools):
        yield Problem(("spec", "nodePools"), search.NO_MASTER)
    if not any(search.holds_data(pool.roles) and pool.replicas for pool in spec.node_pools):
        yield Problem(("spec", "nodePools"), "no node has a data role, so no shard would have a place")
    for index, pool in enumerate(spec.node_pools):
        path = ("spec", "nodePools", index)
        if search.votes(pool.roles) and not pool.replicas:
            yield Problem((*path, "replicas"), search.MASTERS_EMPTIED)
        for position, role in enumerate(pool.roles):
            if role in flavour.unsupported_roles:
                yield Problem((*path, "roles", position), f"{flavour.title} has no role {role}")


def _memory(cluster: SearchCluster) -> Iterator[Problem]:
    least = LEAST_ONCE_FORMED if cluster.status.uuid else LEAST_MEMORY
    yield from validation.memory(("spec",), cluster.spec.resources, least)
    for index, pool in enumerate(cluster.spec.node_pools):
        if pool.resources:
            yield from validation.memory(("spec", "nodePools", index), pool.resources, least)


def _tiers(flavour: Flavour, cluster: SearchCluster) -> Iterator[Problem]:
    """Check that new indices have a place. A cluster that has formed is let be, or it could no longer be changed."""
    roles = {role for pool in cluster.spec.node_pools if pool.replicas for role in pool.roles}
    if (
        cluster.status.uuid
        or "data" in roles
        or not search.holds_data(tuple(roles - {*flavour.unsupported_roles}))
    ):
        return
    for tier, what in (("data_content", "index"), ("data_hot", "data stream")):
        if tier not in roles:
            message = f"no node has the role data or {tier}, so a new {what} would have no place"
            yield Problem(("spec", "nodePools"), message)


def _remotes(spec: SearchSpec) -> Iterator[Problem]:
    for index, remote in enumerate(spec.remote_clusters):
        for position, seed in enumerate(remote.seeds):
            if not 0 < int(seed.rpartition(":")[2]) < 2**16:
                path = ("spec", "remoteClusters", index, "seeds", position)
                yield Problem(path, f"{seed} needs a port from 1 to 65535")


def _check(spec: SearchSpec) -> Iterator[Problem]:
    if spec.from_backup and spec.from_backup.check and spec.from_backup.check.query:
        try:
            check_query.path(spec.from_backup.check.query)
        except Refusal as refusal:
            yield Problem(("spec", "fromBackup", "check", "query"), str(refusal))


def _users(spec: SearchSpec) -> Iterator[Problem]:
    for index, user in enumerate(spec.users):
        path = ("spec", "users", index)
        if not re.fullmatch(r"[A-Za-z0-9][-A-Za-z0-9_.@]*", user.name):
            message = "must start with a letter or a digit, and hold only those and - _ . @"
            yield Problem((*path, "name"), f"{user.name!r} {message}")
        yield from _grants(path, user.grants)


def _grants(path: validation.Path, grants: tuple[Grant, ...]) -> Iterator[Problem]:
    for position, grant in enumerate(grants):
        for place, pattern in enumerate(grant.indices):
            # The servers would read some of these as a regular expression, or a variable.
            if found := re.search(r'[\\/?"<>|,#$\s]', pattern):
                where = (*path, "grants", position, "indices", place)
                yield Problem(where, f"{pattern!r} holds {found[0]!r}, which an index pattern may not")


def _sign_on(flavour: Flavour, spec: SearchSpec) -> Iterator[Problem]:
    path: validation.Path = ("spec", "securityConfig")
    if spec.security_config and flavour is not OPENSEARCH:
        yield Problem(path, f"only OpenSearch has this: give {flavour.title} its realms in config")
    elif spec.security_config and units.version(spec.version) < (2, 12):
        yield Problem(path, "it needs OpenSearch 2.12 or later")
    else:
        yield from security_config.problems(path, spec.security_config)
    yield from validation.repeats(("spec", "roleMappings"), spec.role_mappings)
    for index, mapping in enumerate(spec.role_mappings):
        path = ("spec", "roleMappings", index)
        if not (mapping.groups or mapping.users):
            yield Problem(path, "it applies to nobody: give groups or users")
        if not (mapping.grants or mapping.roles):
            yield Problem(path, "it allows nothing: give grants or roles")
        yield from _grants(path, mapping.grants)
        for field, values in (("groups", mapping.groups), ("users", mapping.users)):
            for place, value in enumerate(values):
                if "${" in value:  # OpenSearch would fill in a variable.
                    yield Problem((*path, field, place), f"{value!r} holds '${{', which a name may not")


def _secure_settings(spec: SearchSpec) -> Iterator[Problem]:
    seen = set()
    for index, source in enumerate(spec.secure_settings):
        for position, entry in enumerate(source.entries):
            path, setting = ("spec", "secureSettings", index, "entries", position), entry.setting or entry.key
            if not re.fullmatch(search.SETTING, setting):
                yield Problem(path, f"{setting!r} is not a setting's name: give a setting")
            elif setting in seen:
                yield Problem(path, f"{setting} is given twice")
            seen.add(setting)
