"""Sets the remote clusters that searches may reach, as cluster settings. The elected master's pilot does it.

Invariant: the mark names every remote that Pilotage has set, and no other is ever removed.
"""

import msgspec

from pilotage.api.schema import Json, Model
from pilotage.api.search import RemoteCluster
from pilotage.engines.search.pilot.http import Api, Error
from pilotage.engines.search.pilot.steering import Current, read_mark
from pilotage.errors import Refusal

MARK = "cluster.metadata.pilotage_remotes"
FORMAT = 1
UPDATE_TIMEOUT = 60.0  # The server tries to connect before it answers.


class Mark(Model, frozen=True, kw_only=True):
    """Pilotage's note, in a cluster setting, of the remotes that it has set."""

    format: int
    names: tuple[str, ...] = ()


def update(current: Current, remotes: tuple[RemoteCluster, ...]) -> Json | None:
    """Return the body of the PUT that sets these remotes, or None if nothing differs."""
    found = read_mark(current.persistent | current.transient, MARK, Mark, FORMAT)
    ours = found.names if found else ()
    seeds = dict.fromkeys(ours, "") | {remote.name: ",".join(remote.seeds) for remote in remotes}
    mark = Mark(format=FORMAT, names=tuple(sorted(remote.name for remote in remotes)))
    wanted = {MARK: msgspec.json.encode(mark).decode() if remotes else None}
    for name, addresses in seeds.items():
        wanted[f"cluster.remote.{name}.seeds"] = addresses or None
        wanted[f"cluster.remote.{name}.skip_unavailable"] = "true" if addresses else None
    return current.request(wanted)


class Remotes:
    """Keeps the cluster's remotes as they are ordered. `refusal` says why they are not."""

    def __init__(self, api: Api) -> None:
        self._api = api
        self._applied: object = None
        self.refusal = ""

    def settled(self, remotes: tuple[RemoteCluster, ...], elected: bool) -> bool:
        """Return whether these remotes have been applied, even if they were refused."""
        return self._applied == (remotes, elected)

    async def sync(self, remotes: tuple[RemoteCluster, ...], elected: bool) -> None:
        """Apply the remotes if they have changed or were refused. Only the elected master changes anything."""
        if self.settled(remotes, elected) and not self.refusal:
            return
        self.refusal = await self._set(remotes) if elected else ""
        self._applied = remotes, elected

    async def _set(self, remotes: tuple[RemoteCluster, ...]) -> str:
        """Bring the settings in line, and return why that is refused, if it is."""
        try:
            body = update(Current(await self._api.call("GET", "/_cluster/settings?flat_settings")), remotes)
        except Refusal as refusal:
            return str(refusal)
        try:
            if body:
                await self._api.call("PUT", "/_cluster/settings", body, timeout=UPDATE_TIMEOUT)
        except Error as error:
            if not error.refused:
                raise
            return f"the server refuses remoteClusters: {error}"
        return ""
