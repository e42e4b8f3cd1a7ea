"""The clusters that searches may reach, as cluster settings. The elected master's pilot keeps them.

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
PATIENCE = 60.0  # The server tries to connect before it answers.


class Mark(Model, frozen=True, kw_only=True):
    format: int
    names: tuple[str, ...] = ()


def update(current: Current, remotes: tuple[RemoteCluster, ...]) -> Json | None:
    """The body to put, if anything differs."""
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
    def __init__(self, api: Api) -> None:
        self._api = api
        self._applied: object = None
        self.refusal = ""

    def settled(self, remotes: tuple[RemoteCluster, ...], elected: bool) -> bool:
        return self._applied == (remotes, elected)

    async def keep(self, remotes: tuple[RemoteCluster, ...], elected: bool) -> None:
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
                await self._api.call("PUT", "/_cluster/settings", body, patience=PATIENCE)
        except Error as error:
            if not 400 <= error.status < 500:
                raise
            return f"the server refuses remoteClusters: {error}"
        return ""
