"""Validates a user's `config` and turns it into server settings. Nested and dotted keys mean the same."""

import re
from collections.abc import Iterator
from fnmatch import fnmatchcase
from typing import Any

from pilotage.api.schema import Json, Problem
from pilotage.engines.search import names
from pilotage.engines.search.orders import Settings

Path = tuple[str | int, ...]

AWARENESS = "cluster.routing.allocation.awareness.attributes"
# What a server is given unless the user says otherwise.
DEFAULTS: Settings = {AWARENESS: f"{names.ZONE},{names.HOST}"}

# The settings that a user may not set, under the explanation that the user gets.
_OWNED = {
    "use the pool's roles": ("node.roles", "node.master", "node.data", "node.ingest"),
    "use spec.tls": (
        *(
            f"xpack.security.{layer}.ssl.{part}"
            for layer in ("http", "transport")
            for part in ("enabled", "key", "certificate*", "*store.*")
        ),
        "xpack.security.transport.ssl.verification_mode",
        "xpack.security.transport.ssl.client_authentication",
        "plugins.security.ssl.*.enabled",
        "plugins.security.ssl.*.pem*",
        "plugins.security.ssl.*store_*",
        "plugins.security.ssl.http.clientauth_mode",
        "*ssl.enforce_hostname_verification",
        "plugins.security.ssl.transport.enforce_hostname_verification",
        "plugins.security.ssl_only",
    ),
    "security stays on": (
        "xpack.security.enabled",
        "xpack.security.authc.realms.file.*",
        "plugins.security.disabled",
        "plugins.security.nodes_dn",
        "plugins.security.authcz.admin_dn",
        "plugins.security.allow_default_init_securityindex",
    ),
    "it forms the cluster": (
        "cluster.name",
        "cluster.initial_*_nodes",
        "discovery.type",
        "discovery.seed_*",
        "discovery.zen.*",
        "node.name",
        *(f"node.attr.{name}" for name in (names.ZONE, names.HOST, names.POD_UID)),
    ),
    "it moves the shards in a drain and a restart": (
        "cluster.routing.allocation.enable",
        "cluster.routing.allocation.exclude._name",
    ),
    "it keeps its own notes there": ("cluster.metadata.pilotage*",),
    "it lays out the pod": (
        *("path.data", "path.home", "path.logs"),
        *(f"{layer}.{part}" for layer in ("network", "http", "transport") for part in ("host", "*_host")),
        *(f"{layer}.{part}" for layer in ("http", "transport") for part in ("port", "publish_port")),
    ),
}


def flattened(config: Json) -> Json:
    """Return the config with dotted keys in place of nested ones."""
    return {key: value for _, key, value in _leaves((), "", config)}


def from_config(flat: Json) -> Settings:
    """Return a flattened config with every value as text, and without the nulls."""
    return {
        key: tuple(map(_text, value)) if isinstance(value, list) else _text(value)
        for key, value in flat.items()
        if value is not None
    }


def problems(path: Path, config: Json) -> Iterator[Problem]:
    """Yield the mistakes in a config, such as a setting that Pilotage owns."""
    seen: Json = {}
    for where, key, value in _leaves(path, "", config):
        if not re.fullmatch(r"[-\w*]+(\.[-\w*]+)*", key, re.ASCII):
            yield Problem(where, f"{key!r} is not a setting's name")
        elif why := _why_owned(key):
            yield Problem(where, f"Pilotage owns {key}: {why}")
        elif key.startswith("index."):
            yield Problem(where, f"{key} belongs to an index: put it in an index template")
        elif isinstance(value, list) and any(isinstance(item, dict | list | None) for item in value):
            yield Problem(where, "a list may hold only strings, numbers and booleans")
        elif seen.setdefault(key, value) != value:
            yield Problem(where, f"{key} is given twice, with different values")


def _why_owned(key: str) -> str:
    for why, patterns in _OWNED.items():
        if any(fnmatchcase(key, pattern) for pattern in patterns):
            return why
    return ""


def _leaves(path: Path, prefix: str, config: Json) -> Iterator[tuple[Path, str, Any]]:
    for key, value in config.items():
        if isinstance(value, dict):
            yield from _leaves((*path, key), f"{prefix}{key}.", value)
        else:
            yield (*path, key), f"{prefix}{key}", value


def _text(value: object) -> str:
    return str(value).lower() if isinstance(value, bool) else str(value)
