"""Sets changes of `config` as cluster settings, so that they need no restart. The elected master's pilot does it.

Invariant: the mark names every setting that Pilotage has set, with its value. One that the user has set through
the server's own API is left alone, and wins over `config` as it does over any server's file.
"""

import msgspec

from pilotage.api.schema import Json, Model
from pilotage.engines.search.orders import Overridden, Settings
from pilotage.engines.search.pilot.http import Api, Error
from pilotage.engines.search.pilot.steering import Current, read_mark
from pilotage.errors import Refusal

MARK = "cluster.metadata.pilotage_config"
FORMAT = 1
Value = str | tuple[str, ...] | None


class Mark(Model, frozen=True, kw_only=True):
    """Pilotage's note, in a cluster setting, of the settings that it has set."""

    format: int
    settings: Settings = {}


def _ours(current: Current) -> Settings:
    mark = read_mark(current.persistent, MARK, Mark, FORMAT)
    return mark.settings if mark else {}


def _is_the_users(current: Current, name: str) -> bool:
    found = current.persistent.get(name)  # The server hides some, so one that is missing may still be ours.
    return found is not None and (tuple(found) if isinstance(found, list) else found) != _ours(current).get(
        name
    )


def update(current: Current, changes: dict[str, Value]) -> Json:
    """Return the body of the PUT that makes these changes, and notes them. None takes an override back."""
    made = {name: value for name, value in changes.items() if not _is_the_users(current, name)}
    kept = {name: value for name, value in _ours(current).items() if name not in changes}
    noted = kept | {name: value for name, value in made.items() if value is not None}
    mark = msgspec.json.encode(Mark(format=FORMAT, settings=noted)).decode() if noted else None
    return {"persistent": made | {MARK: mark} | current.archived("persistent")}


class Overrides:
    """Keeps the cluster's overrides as they are ordered. `answer` says how that went."""

    def __init__(self, api: Api) -> None:
        self._api = api
        self._visible: set[str] | None = (
            None  # The overrides that the server listed just after they were set.
        )
        self.answer: Overridden | None = None
        self.refusal = ""  # Why the mark cannot be read, or an override cannot be removed.

    async def sync(self, wanted: Settings, elected: bool) -> None:
        """Apply the overrides if they have changed, or one was deleted. Raise Error if the server cannot answer."""
        if not elected:
            self.answer, self.refusal, self._visible = None, "", None
            return
        if self.answer and self.answer.asked == wanted and not self.refusal and not await self._one_is_gone():
            return
        try:
            refused, self.refusal = await self._apply(wanted)
        except Refusal as unreadable:
            refused, self.refusal = tuple(wanted), str(unreadable)
        self.answer = Overridden(asked=wanted, refused=refused)

    async def _one_is_gone(self) -> bool:
        return bool(self._visible and self._visible - (await self._read()).persistent.keys())

    async def _apply(self, wanted: Settings) -> tuple[tuple[str, ...], str]:
        """Bring the settings in line. Return the names that need a restart, and why an override must stay."""
        current = await self._read()
        ours = _ours(current)
        changes: dict[str, Value] = {
            name: wanted.get(name)
            for name in sorted(ours.keys() | wanted.keys())
            if ours.get(name) != wanted.get(name) or name not in current.persistent
        }
        # The server would not see, and so not check, a value that the user's own hides.
        hidden = [name for name in changes if name in wanted and _is_the_users(current, name)]
        # Together first, since some are valid only together, as the disk watermarks are.
        if changes and await self._put(current, changes):
            changes = {}
        for _ in range(2):  # One can be bounded by another that comes later.
            for name, value in list(changes.items()):
                if await self._put(await self._read(), {name: value}):
                    del changes[name]
        stale: dict[str, Value] = dict.fromkeys(
            sorted(changes.keys() & ours.keys())
        )  # They would hide the file's new values.
        if stale and await self._put(await self._read(), stale):
            stale = {}
        self._visible = wanted.keys() & (await self._read()).persistent.keys() - {*hidden} if wanted else None
        refusal = f"the server refuses to delete the cluster setting {', '.join(stale)}" if stale else ""
        return tuple(name for name in wanted if name in changes or name in hidden), refusal

    async def _read(self) -> Current:
        return Current(await self._api.call("GET", "/_cluster/settings?flat_settings"))

    async def _put(self, current: Current, changes: dict[str, Value]) -> bool:
        """Make the changes, and return whether the server accepted them."""
        try:
            await self._api.call("PUT", "/_cluster/settings", update(current, changes))
        except Error as error:
            if error.transient:
                raise
            return False
        return True
