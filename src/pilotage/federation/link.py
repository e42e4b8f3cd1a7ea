"""The hub's link to one site: its health, and a cache of the copies there that lives only while it answers."""

import asyncio
import logging
from collections.abc import Callable, Hashable, Sequence

from pilotage.api.federation import COPY, KUBECONFIG, SITE_LABEL, Site
from pilotage.api.schema import Json, Kind
from pilotage.controller.result import Wait
from pilotage.errors import Refusal
from pilotage.federation import kubeconfig
from pilotage.kube import kinds, secrets
from pilotage.kube.cache import Cache
from pilotage.kube.client import ApiError, Kube, path

log = logging.getLogger(__name__)

PERIOD = TIMEOUT = 3.0
MISSES = 3  # In a row, after which a site is away.
RENEW = 20  # Probes, after which its Secret is read again.


class Link:
    """`changed` is told the namespace and name of a copy, or None when the site as a whole came or went."""

    def __init__(
        self, hub: Kube, home: str, site: Site, watched: Sequence[Kind], changed: Callable[[Hashable], None]
    ) -> None:
        self._hub, self._home, self._watched, self._changed = hub, home, watched, changed
        self.name, self.secret = site.metadata.name, site.spec.kubeconfig_secret
        self.known = False
        self.away: Wait | None = None
        self.kube: Kube | None = None
        self._caches: dict[Kind, Cache[Json]] = {}

    def copy(self, kind: Kind, namespace: str, name: str) -> Json | None:
        return self._caches[kind].find(namespace, name) if kind in self._caches else None

    def keep(self, kind: Kind, body: Json) -> None:
        if kind in self._caches:
            self._caches[kind].put(body)

    async def run(self) -> None:
        while True:
            try:
                await self._session()
            except Refusal as refusal:
                self._become(Wait("SiteRefused", f"The Site {self.name} cannot be used. {refusal}"))
            except ApiError as error:
                self._become(Wait("SiteUnreachable", f"The site {self.name} is away: {_steady(error)}."))
            except (
                Exception
            ) as error:  # One Site must not end the operator. The words may quote its kubeconfig.
                self._become(
                    Wait("SiteRefused", f"The Site {self.name} cannot be used: {type(error).__name__}.")
                )
            await asyncio.sleep(PERIOD)

    async def _session(self) -> None:
        """Until the site is lost, or its credentials change."""
        content = await self._credentials()
        try:
            kube = Kube(kubeconfig.read(content), TIMEOUT * 2)
        except (OSError, ValueError):
            raise Refusal("The certificates in its kubeconfig cannot be read.") from None
        tasks: list[asyncio.Task[object]] = []
        try:
            await self._probe(kube, self._watched, 1 if self.away else MISSES)
            selectors = {"labelSelector": f"{COPY}=copy,{SITE_LABEL}={self.name}"}
            caches = {
                kind: Cache[Json](kube, kind, dict, self._changed, group=_key, selectors=selectors)
                for kind in self._watched
            }
            tasks = [asyncio.create_task(each.run()) for each in caches.values()]
            probes = 0
            while (probes := probes + 1) % RENEW or await self._credentials(content) == content:
                syncing = [
                    asyncio.create_task(each.synced.wait())
                    for each in caches.values()
                    if not each.synced.is_set()
                ]
                tasks += syncing
                if not syncing or not (await asyncio.wait(syncing, timeout=PERIOD))[1]:
                    self.kube, self._caches = kube, caches
                    self._become(None)
                    await asyncio.sleep(PERIOD)
                elif probes >= RENEW:
                    raise ApiError(0, "its copies cannot be listed")
                await self._probe(kube, self._watched[:1], MISSES)
            self.known = False  # Not away: nothing is to move for a change of credentials.
        finally:
            self.kube, self._caches = None, {}
            self.known = self.known and self.away is not None
            for task in tasks:
                task.cancel()
            await kube.close()

    async def _credentials(self, last: bytes = b"") -> bytes:
        """The hub's own API being away says nothing of a site."""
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
                    raise error if isinstance(error, ApiError) else ApiError(0, "") from None
                await asyncio.sleep(PERIOD)

    def _become(self, away: Wait | None) -> None:
        if not self.known or away != self.away:
            log.info("%s", away.message if away else f"The site {self.name} is ready.")
            self.known, self.away = True, away
            self._changed(None)


def _steady(error: ApiError) -> str:
    """Words that do not change with every try."""
    return f"it answers: {error}" if error.code else "its Kubernetes API does not answer"


def _key(body: Json) -> tuple[str, str]:
    return body["metadata"]["namespace"], body["metadata"]["name"]
