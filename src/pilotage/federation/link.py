"""The hub's connection to one site: health probes, token renewal, and the copies there while the site answers."""

import asyncio
import contextlib
import logging
import time
from collections.abc import Callable, Hashable

from pilotage.api.federation import KUBECONFIG, Site
from pilotage.api.reasons import Reason
from pilotage.api.schema import API_VERSION, Json, Kind
from pilotage.controller import clock
from pilotage.controller.result import Wait
from pilotage.errors import Refusal
from pilotage.federation import credentials, kubeconfig
from pilotage.federation.copies import Copies, Scope, admits, join_command, listed
from pilotage.federation.credentials import Credentials
from pilotage.kube import kinds
from pilotage.kube.cache import single_object
from pilotage.kube.client import ApiError, Kube

log = logging.getLogger(__name__)

PERIOD = 3.0  # Seconds between probes.
TIMEOUT = 3.0  # Seconds for one request of a probe.
FAILURE_THRESHOLD = 3  # Failed probes in a row, after which a site is unreachable.
SECRET_GRACE = 60.0  # Seconds for which a connection outlives its Secret, which a tool may be creating again.
RENEWAL_RETRY = 30.0  # Seconds.


class Link:
    """Probe one site, keep its token fresh, and watch the hub's copies there.

    `home` is the hub's namespace, which has the Site's Secret. `changed` is called with the namespace and
    name of a copy that changed, or with None when anything else that the link tells has changed.
    """

    def __init__(self, hub: Kube, home: str, site: Site, changed: Callable[[Hashable], None]) -> None:
        self._hub = hub
        self._home = home
        self._changed = changed
        self.name = site.metadata.name
        self.secret = site.spec.kubeconfig_secret
        self.known = False  # Whether `away` can be believed yet.
        self.away: Wait | None = None  # Why the site cannot be used.
        self.kube: Kube | None = None  # Set while the site answers.
        self.tried = Credentials()  # Those that `away` is about.
        self._namespaces = site.spec.namespaces
        self._scopes: dict[tuple[str, str], Scope] = {}  # By the key of the FederatedResource that needs it.
        self._copies: Copies | None = None
        self._secret_changed = asyncio.Event()
        self._stored = single_object(
            hub, kinds.SECRET, home, self.secret, credentials.read, self._secret_changed.set
        )
        self._credentials = Credentials()  # Those in use.
        self._renewal_error = ""
        self._next_renewal = 0.0

    def allow(self, namespaces: tuple[str, ...]) -> None:
        """Take in the namespaces that the Site now lists."""
        if namespaces != self._namespaces:
            self._namespaces = namespaces
            self._update_copies()

    async def watch(self, key: tuple[str, str], kind: Kind | None) -> None:
        """Watch this kind for the FederatedResource `key`, or with None no longer. A new watch gets a moment."""
        scope = (key[0], kind) if kind else None
        if self._scopes.get(key) == scope:
            return
        if scope:
            self._scopes[key] = scope
        else:
            del self._scopes[key]
        self._update_copies()
        if scope and self._copies:
            await self._copies.settle([scope], PERIOD)

    def state(self, kind: Kind, namespace: str) -> tuple[bool, Wait | None]:
        """Return `known` and `away`, as they are for the copies of one kind in one namespace."""
        if not self.kube or not self._copies:
            return self.known, self.away
        obstacle = self._copies.obstacle((namespace, kind))
        return bool(obstacle or self._copies.cache((namespace, kind))), obstacle

    def copy(self, kind: Kind, namespace: str, name: str) -> Json | None:
        """Return the cached copy, or None if there is none or it cannot be seen."""
        cache = self._copies.cache((namespace, kind)) if self._copies else None
        return cache.find(namespace, name) if cache else None

    def keep(self, kind: Kind, body: Json) -> None:
        """Put an object that the hub has just written into the cache, ahead of its watch event."""
        if self._copies and (cache := self._copies.cache((body["metadata"]["namespace"], kind))):
            cache.put(body)

    def report(self) -> Wait:
        """Return the reason and the message of the Site's Ready condition."""
        if self.away:
            return self.away
        reason, join, grant = Reason.REACHED, join_command(self.name), self.tried.grant
        sentences = ["The hub reaches this site."]
        if self.tried.unreadable:
            reason = Reason.TOKEN_NOT_RENEWED
            sentences.append(f"Its token is not renewed. {self.tried.unreadable} Run {join}.")
        elif grant and self._renewal_error:
            reason = Reason.TOKEN_NOT_RENEWED
            sentences.append(
                f"Its token expires at {grant.expires_at}, and cannot be renewed: {self._renewal_error}. "
                f"If that lasts, run {join}."
            )
        elif self.tried.legacy:
            sentences.append(
                f"Its token never expires, and works in every namespace: run {join} to replace it."
            )
        if grant and (unlisted := sorted(set(grant.namespaces) - set(self._namespaces))):
            sentences.append(f"It still admits the hub to {listed(unlisted)}: run {join} to end that.")
        return Wait(reason, " ".join(sentences + (self._copies.remarks() if self._copies else [])))

    async def run(self) -> None:
        """Connect, and reconnect after every failure, until cancelled."""
        async with asyncio.TaskGroup() as group:
            # An outage of the hub's own API says nothing about the site: the cache keeps what it has.
            group.create_task(self._stored.run())
            await self._stored.synced.wait()
            while True:
                try:
                    await self._session()
                    continue
                except Refusal as refusal:
                    away = Wait(Reason.SITE_REFUSED, f"The Site {self.name} cannot be used. {refusal}")
                except ApiError as error:
                    away = self._explain(error)
                except Exception as error:
                    # One Site must not end the operator. The error's message may quote the kubeconfig.
                    message = f"The Site {self.name} cannot be used: {type(error).__name__}."
                    away = Wait(Reason.SITE_REFUSED, message)
                self._set_state(away)
                await self._pause()

    async def _session(self) -> None:
        """Keep one connection. Returns when the kubeconfig changes, and raises when the site is lost."""
        self._credentials = self._read_secret()
        if not self._credentials.content:
            raise Refusal(f"The Secret {self._home}/{self.secret} with the key {KUBECONFIG} does not exist.")
        connection = kubeconfig.read(self._credentials.content)
        if self._credentials.grant:  # Each request takes the latest token, so a renewal ends no watch.
            connection = connection._replace(authorize=self._authorization, renew_after=0.0)
        kube = Kube(connection, TIMEOUT * 2)
        copies = Copies(kube, self.name, self._changed)
        try:
            await self._probe(kube, copies, 1 if self.away else FAILURE_THRESHOLD)
            self._copies = copies
            self._update_copies()
            await copies.settle(set(self._scopes.values()), PERIOD)
            self.kube, stored_at = kube, time.monotonic()
            while True:
                self._set_state(None)
                await self._renew_if_due(kube)
                await self._pause()
                latest = self._read_secret()
                if latest.content or time.monotonic() > stored_at + SECRET_GRACE:
                    if not latest.continues(self._credentials):
                        break
                    if latest != self._credentials:  # After `site join`, there may be new rights too.
                        self._credentials, self._renewal_error, self._next_renewal = latest, "", 0.0
                        copies.check_now()
                    stored_at = time.monotonic()
                await self._probe(kube, copies, FAILURE_THRESHOLD)
            self.known = False  # Unknown, not unreachable: new credentials must move no replicas.
        finally:
            self.kube, self._copies, self._renewal_error, self._next_renewal = None, None, "", 0.0
            self.known = self.known and self.away is not None
            copies.close()
            await kube.close()

    def _update_copies(self) -> None:
        if self._copies:
            self._copies.update(self._namespaces, set(self._scopes.values()))

    def _read_secret(self) -> Credentials:
        self._secret_changed.clear()
        return next(iter(self._stored.all()), Credentials())

    async def _pause(self) -> None:
        """Wait for the next probe, or until the Secret changes."""
        with contextlib.suppress(TimeoutError):
            await asyncio.wait_for(self._secret_changed.wait(), PERIOD)

    async def _authorization(self) -> str:
        return f"Bearer {self._credentials.token}"

    async def _renew_if_due(self, kube: Kube) -> None:
        """Store a new token in the Secret, from which the session takes it. A failure is only reported."""
        if not self._credentials.due or time.monotonic() < self._next_renewal:
            return
        self._next_renewal = time.monotonic() + RENEWAL_RETRY
        try:
            self._stored.put(
                await credentials.renew(self._hub, self._home, self.secret, kube, self._credentials)
            )
        except ApiError as error:
            cause = str(error).rstrip(".") if error.code else "no answer came"
            if error.code != 409 and cause != self._renewal_error:
                log.warning("The token for the site %s cannot be renewed: %s", self.name, cause)
                self._renewal_error = cause
                self._changed(None)

    @staticmethod
    async def _probe(kube: Kube, copies: Copies, tries: int) -> None:
        """Read from the site, and raise once that has failed `tries` times in a row.

        A list shows that its storage works too. Until a namespace is known to admit the hub, this reads
        Pilotage's API group, which every account may.
        """
        for left in reversed(range(tries)):
            namespace = next((name for name, admitted in copies.admitted.items() if admitted), "")
            try:
                async with asyncio.timeout(TIMEOUT):
                    if not namespace or not await admits(kube, namespace):
                        await kube.request("GET", f"/apis/{API_VERSION}")
                return
            except (ApiError, TimeoutError) as error:
                if isinstance(error, ApiError) and error.code == 404:
                    raise Refusal("Pilotage is not installed there: run `pilotage install`.") from None
                if not left:
                    failure = error if isinstance(error, ApiError) else ApiError(0, "")
                    raise failure from None
                await asyncio.sleep(PERIOD)

    def _explain(self, error: ApiError) -> Wait:
        """Describe a failed probe in words that do not change with every try, so that the status does not either."""
        if error.code == 401 and (grant := self._credentials.grant):
            way_out = f"Run {join_command(self.name)}; its copies run on meanwhile."
            if grant.expires_at <= clock.timestamp():
                cause = f"expired at {grant.expires_at}, before the hub could renew it"
                return Wait(Reason.TOKEN_EXPIRED, f"The token for the site {self.name} {cause}. {way_out}")
            return Wait(
                Reason.SITE_REFUSED, f"The site {self.name} no longer accepts the hub's token. {way_out}"
            )
        cause = f"it answers: {error}" if error.code else "its Kubernetes API does not answer"
        return Wait(Reason.SITE_UNREACHABLE, f"The site {self.name} is unreachable: {cause}.")

    def _set_state(self, away: Wait | None) -> None:
        news = not self.known or away != self.away
        if news:
            log.info("%s", away.message if away else f"The site {self.name} is ready.")
        if news or self.tried != self._credentials:
            self.known, self.away, self.tried = True, away, self._credentials
            self._changed(None)
