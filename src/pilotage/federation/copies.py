"""The hub's watches on one site, and which namespaces the site admits it to.

The hub has no right across namespaces, so a watch covers one kind in one namespace. Each holds a connection,
so there are only those that a FederatedResource needs.
"""

import asyncio
import contextlib
from collections.abc import Callable, Collection, Hashable

from pilotage.api.federation import COPY, SITE_LABEL
from pilotage.api.reasons import Reason
from pilotage.api.schema import Json, Kind
from pilotage.controller.result import Wait
from pilotage.kube import kinds
from pilotage.kube.cache import Cache
from pilotage.kube.client import ApiError, Kube, path

CHECK_PERIOD = 30.0  # Seconds between two checks of the hub's rights in a namespace.
CHECKS_AT_ONCE = 8
REFUSALS = 3  # In a row, a second apart, before one is believed: a new RoleBinding takes a moment to apply.
LIST_TIMEOUT = 60.0  # Seconds for the first list of a watch.

Scope = tuple[str, Kind]  # A namespace, and a kind in it.


class Copies:
    """Watches the hub's copies over one connection to the site `site`.

    `changed` is called with the namespace and name of a copy that changed, or with None when a scope became
    usable or unusable.
    """

    def __init__(self, kube: Kube, site: str, changed: Callable[[Hashable], None]) -> None:
        self._kube, self._site, self._changed = kube, site, changed
        self._scopes: Collection[Scope] = ()
        self._watches: dict[Scope, _Watch] = {}
        self._checks: dict[str, asyncio.Task[None]] = {}  # By namespace.
        self._turns = asyncio.Semaphore(CHECKS_AT_ONCE)
        self.admitted: dict[str, bool] = {}  # By namespace, once it has been checked.

    def update(self, namespaces: Collection[str], scopes: Collection[Scope]) -> None:
        """Check the hub's rights in these namespaces from now on, and watch these scopes."""
        wanted = {*namespaces, *(namespace for namespace, _ in scopes)}
        for namespace in self._checks.keys() - wanted:
            self._checks.pop(namespace).cancel()
            self.admitted.pop(namespace, None)
        for namespace in sorted(wanted - self._checks.keys()):
            self._checks[namespace] = asyncio.create_task(self._check(namespace))
        self._scopes = scopes
        self._update_watches()

    def check_now(self) -> None:
        """Check every namespace again, without waiting for its period."""
        for namespace, task in self._checks.items():
            task.cancel()
            self._checks[namespace] = asyncio.create_task(self._check(namespace))

    def close(self) -> None:
        self.update((), ())

    def cache(self, scope: Scope) -> Cache[Json] | None:
        """Return the copies in a scope, or None unless they have been listed and are being watched."""
        watch = self._watches.get(scope)
        return watch.cache if watch and watch.cache.synced.is_set() else None

    def obstacle(self, scope: Scope) -> Wait | None:
        """Return why the copies in a scope cannot be seen, if that is known."""
        namespace, kind = scope
        if self.admitted.get(namespace) is False:
            return Wait(Reason.NAMESPACE_NOT_GRANTED, not_granted(self._site, [namespace]))
        if (watch := self._watches.get(scope)) and watch.overdue:
            return Wait(
                Reason.SITE_UNREACHABLE,
                f"The site {self._site} answers, but its copies cannot be listed: {kind.plural} in {namespace}.",
            )
        return None

    def remarks(self) -> list[str]:
        """Return a sentence on the namespaces that refuse the hub, and one on a list that does not succeed."""
        refused = sorted(namespace for namespace, admitted in self.admitted.items() if not admitted)
        failing = sorted(why.message for scope in self._watches if (why := self.obstacle(scope)))
        return ([not_granted(self._site, refused)] if refused else []) + failing[:1]

    async def settle(self, scopes: Collection[Scope], timeout: float) -> None:
        """Wait until each scope is listed or refused, for at most `timeout` seconds."""
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(timeout):
                for watch in [self._watches[scope] for scope in scopes if scope in self._watches]:
                    await watch.settled.wait()

    def _update_watches(self) -> None:
        wanted = {scope for scope in self._scopes if self.admitted.get(scope[0], True)}
        for scope in self._watches.keys() - wanted:
            self._watches.pop(scope).close()
        selectors = {"labelSelector": f"{COPY}=copy,{SITE_LABEL}={self._site}"}
        for namespace, kind in sorted(wanted - self._watches.keys(), key=str):
            cache = Cache[Json](
                self._kube, kind, dict, self._changed, group=_key, namespace=namespace, selectors=selectors
            )
            self._watches[namespace, kind] = _Watch(cache, lambda: self._changed(None))

    async def _check(self, namespace: str) -> None:
        """Keep `admitted` current for a namespace. A watch that is open would not notice a lost right."""
        refusals = 0
        while True:
            with contextlib.suppress(ApiError):  # The link's probe decides whether the site is reachable.
                async with self._turns:
                    admitted = await admits(self._kube, namespace)
                refusals = 0 if admitted else refusals + 1
                if 0 < refusals < REFUSALS:
                    await asyncio.sleep(1)
                    continue
                before, self.admitted[namespace] = self.admitted.get(namespace, True), admitted
                if admitted != before:
                    self._update_watches()
                    self._changed(None)
            await asyncio.sleep(CHECK_PERIOD)


class _Watch:
    """Runs one cache, and calls `changed` when its first list is done or overdue."""

    def __init__(self, cache: Cache[Json], changed: Callable[[], None]) -> None:
        self.cache, self.overdue = cache, False
        self.settled = asyncio.Event()
        self._tasks = asyncio.create_task(cache.run()), asyncio.create_task(self._await_list(changed))

    def close(self) -> None:
        self.settled.set()
        for task in self._tasks:
            task.cancel()

    async def _await_list(self, changed: Callable[[], None]) -> None:
        try:
            await asyncio.wait_for(self.cache.synced.wait(), LIST_TIMEOUT)
        except TimeoutError:
            self.overdue = True
            changed()
            await self.cache.synced.wait()
            self.overdue = False
        self.settled.set()
        changed()


async def admits(kube: Kube, namespace: str) -> bool:
    """Return whether the site lets this client list in a namespace. Any other failure raises ApiError."""
    try:
        await kube.request("GET", path(kinds.DEPLOYMENT, namespace), limit="1", labelSelector=f"{COPY}=none")
    except ApiError as error:
        if error.code == 403:
            return False
        raise
    return True


def join_command(site: str) -> str:
    return f"`pilotage site join {site} --site-context CONTEXT`"


def not_granted(site: str, namespaces: list[str]) -> str:
    """Return the sentence that says that a site refuses the hub in these namespaces, and what to do."""
    return (
        f"The site {site} does not admit the hub to {listed(namespaces)}: "
        f"create what is missing there, and run {join_command(site)}."
    )


def listed(namespaces: list[str]) -> str:
    """Name the first few of these namespaces."""
    more = f" and {len(namespaces) - 5} more" if len(namespaces) > 5 else ""
    return f"the namespace{'s' if len(namespaces) > 1 else ''} {', '.join(namespaces[:5])}{more}"


def _key(body: Json) -> tuple[str, str]:
    return body["metadata"]["namespace"], body["metadata"]["name"]
