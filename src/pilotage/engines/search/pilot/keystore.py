"""The server's keystore, and the user's secure settings in it.

A server reads most secure settings only when it starts. Some it can read again while it runs.

Invariant: a running server's keystore changes only in reloadable settings. For any other change the pilot
reports `stale`, and the operator restarts the servers in turn, so that a bad value stops one at most.
"""

import asyncio
import logging
import re
import tempfile
from collections.abc import Awaitable, Callable, Collection, Mapping
from fnmatch import fnmatchcase
from pathlib import Path

from pilotage.api.pod import PRIVATE
from pilotage.api.search import SETTING, SecureSettings
from pilotage.engines.search.pilot.http import Api, Error
from pilotage.errors import Refusal
from pilotage.kube import kinds, secrets
from pilotage.kube.client import ApiError
from pilotage.pilot.run import PilotContext

log = logging.getLogger(__name__)

Values = Mapping[str, bytes]
Tool = Callable[..., Awaitable[str]]  # See `Server.tool`.


async def read(context: PilotContext, sources: tuple[SecureSettings, ...]) -> Values:
    """Return the secure settings in these Secrets, or raise Refusal."""
    values: dict[str, bytes] = {}
    for source in sources:
        name = source.secret_name
        if not (body := await context.kube.get(kinds.SECRET, context.environment.namespace, name)):
            raise Refusal(f"the Secret {name} of secureSettings does not exist")
        found = secrets.values(body)
        entries = [(entry.key, entry.setting or entry.key) for entry in source.entries]
        for key, setting in entries or zip(found, found, strict=True):
            if key not in found:
                raise Refusal(f"the Secret {name} of secureSettings has no key {key}")
            if not re.fullmatch(SETTING, setting):
                raise Refusal(f"the key {key} of the Secret {name} is not a setting's name")
            if values.setdefault(setting, found[key]) != found[key]:
                raise Refusal(f"secureSettings gives {setting} twice, with different values")
    return values


class Keystore:
    """Keeps the keystore in line with the user's Secrets. `reloadable` has patterns of settings' names."""

    def __init__(self, context: PilotContext, api: Api, tool: Tool, reloadable: Collection[str]) -> None:
        self._context = context
        self._api = api
        self._tool = tool
        self._reloadable = reloadable
        self._wanted: Values | None = None  # As they were last read in full.
        self._read_from: object = None
        self._held: Values | None = None  # What the last run of the server has taken.
        self._written: Values = {}  # What its file has.
        self.lock = asyncio.Lock()
        """Held around each change of the file."""
        self.sources: tuple[SecureSettings, ...] | None = None
        """Those that the rest is about."""
        self.problem = ""
        """Why the Secrets cannot be read."""
        self.refusal = ""
        """Why the running server does not take a reloadable change."""

    @property
    def stale(self) -> bool:
        """Whether the server has to restart to take a change."""
        return self._held is not None and not all(map(self._is_reloadable, self._changes(self._held)))

    @property
    def names(self) -> Collection[str]:
        """The names of the user's settings in the keystore."""
        return self._written.keys()

    def forget(self) -> None:
        """Note that the server has stopped, and will start with whatever is wanted then."""
        self._held = None

    async def fill(self, sources: tuple[SecureSettings, ...]) -> None:
        """Write the settings to the new keystore of a server that is about to start, or raise Refusal.

        If the Secrets cannot be read now, their last values serve, so that a crash is still repaired.
        """
        await self._read(sources)
        if self._wanted is None:
            raise Refusal(self.problem)
        self._held = self._written = self._wanted
        await self.add(self._wanted)

    async def sync(self, sources: tuple[SecureSettings, ...], serving: bool) -> None:
        """Read the Secrets again, and have a server that is `serving` take the reloadable changes."""
        async with self.lock:
            await self._read(sources)
            try:
                if serving:
                    await self._reload_changes()
                self.refusal = ""
            except (Refusal, Error, OSError) as error:
                self.refusal = f"the secure settings cannot be reloaded: {error}"
            self.sources = sources

    async def add(self, values: Values) -> None:
        """Put values in the keystore, or raise Refusal. They go through files in memory, not through arguments."""
        if not values:
            return
        with tempfile.TemporaryDirectory(dir=PRIVATE) as folder:
            arguments = []
            for number, (name, value) in enumerate(values.items()):
                (file := Path(folder, str(number))).write_bytes(value)
                arguments += [name, str(file)]
            await self._run("add-file", "--force", *arguments)

    async def reload(self) -> None:
        """Have the server read its keystore again, or raise Refusal."""
        answer = await self._api.call("POST", "/_nodes/_local/reload_secure_settings", timeout=60)
        if all("reload_exception" in node for node in answer["nodes"].values()):
            raise Refusal("the server does not take them; its own log says why")

    async def _read(self, sources: tuple[SecureSettings, ...]) -> None:
        try:
            self._wanted = await read(self._context, sources)
            self._read_from, self.problem = sources, ""
        except Refusal as refusal:
            self.problem = str(refusal)
        except ApiError as error:
            if sources != self._read_from:
                self.problem = f"the Secrets of secureSettings cannot be read: {error}"

    async def _reload_changes(self) -> None:
        """Write and reload the reloadable changes, unless a restart is due, which may bring settings that they need."""
        wanted, held = self._wanted or {}, self._held
        if held is None or self.stale or wanted == held == self._written:
            return
        changed = self._changes(self._written)
        await self.add({name: wanted[name] for name in changed if name in wanted})
        if removed := [name for name in changed if name not in wanted]:
            await self._run("remove", *removed)
        self._written = wanted
        await self.reload()
        log.info("Reloaded the secure settings %s", ", ".join(self._changes(held)))
        self._held = wanted

    def _changes(self, old: Values) -> list[str]:
        wanted = old if self._wanted is None else self._wanted
        return sorted(name for name in wanted.keys() | old.keys() if wanted.get(name) != old.get(name))

    def _is_reloadable(self, name: str) -> bool:
        return any(fnmatchcase(name, pattern) for pattern in self._reloadable)

    async def _run(self, *arguments: str) -> None:
        if failure := await self._tool("keystore", *arguments):
            raise Refusal(f"the keystore cannot be written: {failure}")
