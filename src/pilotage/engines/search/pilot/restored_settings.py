"""Works out which of a snapshot's settings a restored cluster must not keep. No I/O.

They are those that name the old cluster's nodes, and those that its own Pilotage had set. The new cluster's
spec says what Pilotage sets there.
"""

import contextlib
from collections.abc import Collection
from fnmatch import fnmatchcase
from typing import TypeVar

from pilotage.api.schema import Json
from pilotage.engines.search import names
from pilotage.engines.search.pilot import overrides, remotes, steering
from pilotage.errors import Refusal

T = TypeVar("T")
_NODE_ATTRIBUTES = ("_name", "_id", "_ip", "_host*", "_publish_ip", names.HOST, names.POD_UID)
_OLD_CLUSTERS = (
    f"{steering.MARK}*",
    steering.ENABLE,
    "cluster.blocks.*",  # OpenSearch sets one when the nodes' disks are full.
    *(f"cluster.routing.allocation.*.{attribute}" for attribute in _NODE_ATTRIBUTES),
)
# The source's own limit comes back only after its indices. Every node's share is multiplied within 32 bits.
_ROOM = {"cluster.max_shards_per_node": "1000000"}
# Elasticsearch's own policies, and a data stream's retention, would delete an old index before all are there.
_NO_LIFECYCLE = dict.fromkeys(
    ("indices.lifecycle.poll_interval", "data_streams.lifecycle.poll_interval"), "365d"
)
_ROOM_ON_ONE_NODE = {"cluster.routing.allocation.total_shards_per_node": "-1"}


def ignored_index_settings(one_node: bool) -> list[str]:
    """Return the patterns of the index settings to leave out. With `one_node`, that is every rule of placement."""
    if one_node:
        return ["index.routing.allocation.*"]
    return [f"index.routing.allocation.*.{attribute}" for attribute in _NODE_ATTRIBUTES]


def while_restoring(known: Collection[str], one_node: bool) -> dict[str, str]:
    """Return the cluster settings under which the indices are restored. The snapshot's own then replace them.

    `known` has the names of the settings that this server has.
    """
    paused = {name: value for name, value in _NO_LIFECYCLE.items() if name in known}
    return _ROOM | paused | (_ROOM_ON_ONE_NODE if one_node else {})


def corrections(persistent: Json, one_node: bool) -> dict[str, str | None]:
    """Return the changes that leave only the user's own of these settings. None deletes one."""
    patterns = [*_OLD_CLUSTERS, *(["cluster.routing.allocation.*"] if one_node else [])]
    if remote := _mark(persistent, remotes.MARK, remotes.Mark, remotes.FORMAT):
        patterns += [f"cluster.remote.{name}.*" for name in remote.names]
    changes: dict[str, str | None] = {}
    if steered := _mark(persistent, steering.MARK, steering.Mark, steering.FORMAT):
        changes |= steered.was
    if overridden := _mark(persistent, overrides.MARK, overrides.Mark, overrides.FORMAT):
        for name, value in overridden.settings.items():
            # The server hides some. One with another value has been set by the user since.
            if persistent.get(name) in (None, list(value) if isinstance(value, tuple) else value):
                changes[name] = None
    unwanted = (
        name for name in (*persistent, *changes) if any(fnmatchcase(name, pattern) for pattern in patterns)
    )
    return changes | dict.fromkeys(unwanted)


def _mark(persistent: Json, name: str, model: type[T], newest: int) -> T | None:
    """Return one of the source's marks. A damaged one must not stop the restore, and is deleted like the others."""
    with contextlib.suppress(Refusal):
        return steering.read_mark(persistent, name, model, newest)
    return None
