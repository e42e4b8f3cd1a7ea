"""The manifest of a throwaway cluster: one member, restored from a backup, that no application finds."""

from decimal import Decimal

from pilotage.api import units
from pilotage.api.schema import Json, Kind

# The rest of a spec names what only its own cluster may use, or what a restore does not need.
_COPIED = ("version", "image", "config", "resources", "serviceAccount", "plugins", "secureSettings")
_SIZED_TO_MEMORY = ("innodb_buffer_pool_size", "innodb_buffer_pool_instances")
# A search server's settings that wait for more nodes, or that keep shards from some.
_FOR_MANY_NODES = (
    "gateway.recover_after_",
    "gateway.expected_",
    *(f"cluster.routing.allocation.{rule}." for rule in ("include", "exclude", "require")),
)
_ROOM = Decimal("1.3")  # For a search server's watermarks, Cassandra's compactions, and MySQL's logs.


def cluster(
    kind: Kind,
    metadata: Json,
    spec: Json,
    from_backup: Json,
    *,
    size: int = 0,
    resources: Json | None = None,
    storage_class: str = "",
) -> Json:
    """Return a cluster that runs as one of `spec`'s members does, and whose data goes when it is deleted.

    `size` is the backup's, in bytes. `resources` and `storage_class` replace those of `spec`.
    """
    new = {key: spec[key] for key in _COPIED if key in spec} | _template(spec)
    storage = spec.get("storage", {})
    if pools := spec.get("nodePools"):
        pool = max(
            pools, key=lambda pool: (_holds_data(pool), units.quantity(pool.get("storage", storage)["size"]))
        )
        storage = pool.get("storage", storage)
        kept = {key: pool[key] for key in ("config", "datacenter") if key in pool}
        roles = {"roles": ["master", "data", "ingest"]} if "roles" in pool else {}
        new["nodePools"] = [{"name": "one", "replicas": 1} | kept | roles | _template(pool)]
        new["resources"] = pool.get("resources") or spec.get("resources", {})
        for holder in (new, *new["nodePools"]):
            if "config" in holder:
                holder["config"] = _for_one_node(holder["config"])
    else:
        left_out = ("event_scheduler", *(_SIZED_TO_MEMORY if resources else ()))
        config = {
            key: value
            for key, value in spec.get("config", {}).items()
            if key.lower().replace("-", "_").removeprefix("loose_") not in left_out
        }
        new |= {"replicas": 1, "config": config | {"event_scheduler": "OFF"}}
    needed = f"{int(size * _ROOM) // 2**30 + 1}Gi"
    new["storage"] = {"size": max(storage["size"], needed, key=units.quantity)}
    if class_name := storage_class or storage.get("className"):
        new["storage"]["className"] = class_name
    if resources:
        new["resources"] = resources
    new |= {"deletionPolicy": "Delete", "fromBackup": from_backup}
    return {"apiVersion": kind.api_version, "kind": kind.name, "metadata": metadata, "spec": new}


def _for_one_node(config: Json, prefix: str = "") -> Json:
    """Return a config without the settings that count on other nodes. Its keys may be nested or dotted."""
    return {
        key: _for_one_node(value, f"{prefix}{key}.") if isinstance(value, dict) else value
        for key, value in config.items()
        if not f"{prefix}{key}".startswith(_FOR_MANY_NODES)
    }


def _holds_data(pool: Json) -> bool:
    return bool(pool["replicas"]) and any(role.startswith("data") for role in pool.get("roles", ["data"]))


def _template(holder: Json) -> Json:
    """Return a podTemplate without its labels, by which a user's own Service might select the pod."""
    if not (template := holder.get("podTemplate")):
        return {}
    annotations = template.get("metadata", {}).get("annotations", {})
    return {"podTemplate": template | {"metadata": {"annotations": annotations}}}
