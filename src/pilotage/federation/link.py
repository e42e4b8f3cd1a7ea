"""The hub's connection to one site: health probes, and a cache of the copies there while the site answers."""

import asyncio
import itertools
import logging
from collections.abc import Callable, Hashable, Sequence

from pilotage.api.federation import COPY, KUBECONFIG, SITE_LABEL, Site
from pilotage.api.reasons import Reason
from pilotage.api.schema import Json, Kind
from pilotage.controller.result import Wait
from pilotage.errors import Refusal
from pilotage.federation import kubeconfig
from pilotage.kube import kinds, secrets
from pilotage.kube.cache import Cache
from pilotage.kube.client import ApiError, Kube, path

log = logging.getLogger(__name__)

PERIOD = 3.0  # Seconds between probes.
TIMEOUT = 3.0  # Seconds for one request of a probe.
FAILURE_THRESHOLD = 3  # Failed probes in a row, after which a site is unreachable.
PROBES_PER_SECRET_READ = 20  # Probes between two reads of the Site's Secret.


class Link:
    """Probe one site, and watch the hub's copies there.

    `home` is the hub's namespace, which has the Site's Secret. `changed` is called with the namespace and
    name of a copy that changed, or with None when the site as a whole became reachable or unreachable.
    """

    def __init__(
        self, hub: Kube, home: str, site: Site, watched: Sequence[Kind], changed: Callable[[Hashable], None]
    ) -> None:
        self._hub = hub
        self._home = home
        self._watched = watched
        self._changed = changed
        self.name = site.metadata.name
        self.secret = site.spec.kubeconfig_secret
        self.known = False  # Whether `away` can be believed yet.
        self.away: Wait | None = None  # Why the site cannot be used.
        self.kube: Kube | None = None  # Set while the site answers and its caches are synced.
        self._caches: dict[Kind, Cache[Json]] = {}

    def copy(self, kind: Kind, namespace: str, name: str) -> Json | None:
        """Return the cached copy, or None if there is none or the site is unreachable."""
        return self._caches[kind].find(namespace, name) if kind in self._caches else None

    def keep(self, kind: Kind, body: Json) -> None:
        """Put an object that the hub has just written into the cache, ahead of its watch event."""
        if kind in self._caches:
            self._caches[kind].put(body)

    async def run(self) -> None:
        """Connect, and reconnect after every failure, until cancelled."""
        while True:
            try:
                await self._session()
            except Refusal as refusal:
                self._set_state(Wait(Reason.SITE_REFUSED, f"The Site {self.name} cannot be used. {refusal}"))
            except ApiError as error:
                self._set_state(
                    Wait(
                        Reason.SITE_UNREACHABLE,
                        f"The site {self.name} is unreachable: {_stable_message(error)}.",
                    )
                )
            except Exception as error:
                # One Site must not end the operator. The error's message may quote the kubeconfig.
                self._set_state(
                    Wait(Reason.SITE_REFUSED, f"The Site {self.name} cannot be used: {type(error).__name__}.")
                )
            await asyncio.sleep(PERIOD)

    async def _session(self) -> None:
        """Keep one connection. Returns when the kubeconfig changes, and raises when the site is lost."""
        content = await self._read_kubeconfig()
        kube = Kube(kubeconfig.read(content), TIMEOUT * 2)
        tasks: list[asyncio.Task[object]] = []
        try:
            await self._probe(kube, self._watched, 1 if self.away else FAILURE_THRESHOLD)
            selectors = {"labelSelector": f"{COPY}=copy,{SITE_LABEL}={self.name}"}
            caches = {
                kind: Cache[Json](kube, kind, dict, self._changed, group=_key, selectors=selectors)
                for kind in self._watched
            }
            tasks = [asyncio.create_task(cache.run()) for cache in caches.values()]
            for probes in itertools.count(1):
                if probes % PROBES_PER_SECRET_READ == 0 and await self._read_kubeconfig(content) != content:
                    break
                syncing = [
                    asyncio.create_task(cache.synced.wait())
                    for cache in caches.values()
                    if not cache.synced.is_set()
                ]
                tasks += syncing
                synced = True
                if syncing:
                    _, pending = await asyncio.wait(syncing, timeout=PERIOD)
                    synced = not pending
                if synced:
                    self.kube, self._caches = kube, caches
                    self._set_state(None)
                    await asyncio.sleep(PERIOD)
                elif probes >= PROBES_PER_SECRET_READ:
                    raise _CannotList(0, "its copies cannot be listed")
                await self._probe(kube, self._watched[:1], FAILURE_THRESHOLD)
            self.known = False  # Unknown, not unreachable: new credentials must move no replicas.
        finally:
            self.kube, self._caches = None, {}
            self.known = self.known and self.away is not None
            for task in tasks:
                task.cancel()
            await kube.close()

    async def _read_kubeconfig(self, last: bytes = b"") -> bytes:
        """Read the kubeconfig from the Site's Secret.

        An outage of the hub's own API says nothing about the site. In one, this returns `last`, or without
        that waits.
        """
        while True:
            try:
                found = await self._hub.get(kinds.SECRET, self._home, self.secret)
                break
            except ApiError:
                if last:
                    return last
                await asyncio.sleep(PERIOD)
        if not (content := secrets.values(found).get(KUBECONFIG)):
            raise Refusal(f"The Secret {self._home}/{self.secret} with the key {KUBECONFIG} does not exist.")
        return content

    @staticmethod
    async def _probe(kube: Kube, tried: Sequence[Kind], tries: int) -> None:
        """List each of these kinds on the site, and raise once that has failed `tries` times in a row."""
        for left in reversed(range(tries)):
            try:
                for kind in tried:
                    async with asyncio.timeout(TIMEOUT):
                        await kube.request("GET", path(kind), limit="1", labelSelector=f"{COPY}=none")
                return
            except (ApiError, TimeoutError) as error:
                if isinstance(error, ApiError) and error.code == 404:
                    raise Refusal("Pilotage is not installed there: run `pilotage install`.") from None
                if not left:
                    failure = error if isinstance(error, ApiError) else ApiError(0, "")
                    raise failure from None
                await asyncio.sleep(PERIOD)

    def _set_state(self, away: Wait | None) -> None:
        if not self.known or away != self.away:
            log.info("%s", away.message if away else f"The site {self.name} is ready.")
            self.known, self.away = True, away
            self._changed(None)


class _CannotList(ApiError):
    """The site answers probes, but a list of the hub's copies there does not succeed."""


def _stable_message(error: ApiError) -> str:
    """Describe an error in words that do not change with every try, so that the status does not either."""
    if isinstance(error, _CannotList):
        return str(error)
    return f"it answers: {error}" if error.code else "its Kubernetes API does not answer"


def _key(body: Json) -> tuple[str, str]:
    return body["metadata"]["namespace"], body["metadata"]["name"]
