"""Reads and writes the objects in a BackupStore.

Every failure is a Refusal that names its cause and holds no credential.
"""

import asyncio
import contextlib
import re
from collections.abc import Awaitable, Callable, Iterable, Iterator, Mapping
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

from pilotage.api.backup import StoreSpec
from pilotage.api.pod import claim_path
from pilotage.backup.repository import claim, client_settings, store_errors, threads
from pilotage.backup.repository.encryption import Keys
from pilotage.errors import Refusal

T = TypeVar("T")
_RETRY_TIMEOUT = timedelta(seconds=45)  # For a server that is away.
TIMEOUT = timedelta(minutes=5)  # For one request.
_DELETES_AT_ONCE = 16  # Where each object takes a request.
_NO_SUCH_OBJECT = "pilotage-no-such-object"
# What file systems and file servers put in any folder, such as .snapshot, #recycle or @eaDir.
_SYSTEM_NAME = re.compile(r"[.#@~$]|lost\+found$")


class Denied(Refusal):
    """The store answers, but does not let this client read or change the path."""


class Entry(NamedTuple):
    """The size and modification time of one object."""

    size: int
    modified: datetime


class Bucket:
    """An open BackupStore: S3, GCS, Azure, or a mounted claim. `secret` is its credentials Secret's content."""

    def __init__(
        self, spec: StoreSpec, secret: Mapping[str, bytes], identities: Mapping[str, bytes] | None = None
    ) -> None:
        self.spec, self.secret = spec, secret
        self.keys = Keys(
            spec.encryption_secret, identities or {}
        )  # For its callers: it encrypts nothing itself.
        self.name = spec.url or f"on the claim {spec.claim}"
        self.folder = Path(claim_path(spec.claim)) if spec.claim else None
        if self.folder and not self.folder.is_dir():
            raise Refusal(
                f"The claim {spec.claim} is not mounted in this pod: "
                "delete the pod, so that it is created again with the claim."
            )
        self._speaks_its_protocol = bool(self.folder)
        with self._as_refusal():
            self._config = {} if self.folder else client_settings.config(spec, secret)
            self._store = self._connect()

    def _connect(self) -> Any:
        from obstore import store  # Large, and most pilots never need it.

        spec = self.spec
        if self.folder:
            return store.LocalStore(self.folder, automatic_cleanup=True)
        client: Any = {"allow_http": spec.endpoint.startswith("http:"), "timeout": TIMEOUT}
        if roots := client_settings.trusted_roots(self.secret):
            client["root_certificate"] = roots
        retries: Any = {"max_retries": 20, "retry_timeout": _RETRY_TIMEOUT}
        # Not `from_url`, which loses the names of some settings.
        opener: Any = {"s3": store.S3Store, "gs": store.GCSStore, "az": store.AzureStore}[
            client_settings.scheme(spec)
        ]
        name, _, prefix = spec.url.partition("://")[2].rstrip("/").partition("/")
        return opener(
            name, prefix=prefix or None, config=self._config, client_options=client, retry_config=retries
        )

    async def get(self, key: str) -> memoryview | None:
        """Return an object's content, or None if there is no such object."""
        with self._as_refusal(), self._suppress_not_found():
            return memoryview(
                await self._with_timeout((await self._with_timeout(self._store.get_async(key))).bytes_async())
            )
        return None

    async def get_range(self, key: str, start: int, end: int) -> memoryview | None:
        """Return an object's bytes from `start` up to `end`, or None if there is no such object."""
        with self._as_refusal(), self._suppress_not_found():
            return memoryview(
                await self._with_timeout(self._store.get_range_async(key, start=start, end=end))
            )
        return None

    async def put(self, key: str, content: bytes) -> None:
        """Write an object atomically, in one request, so that no half upload can be left behind."""
        self._require_writable()
        with self._as_refusal():
            if self.folder:
                await self._on_claim(claim.write, self.folder, self.folder / key, content)
            else:
                await self._with_s3_fallback(
                    lambda: self._store.put_async(key, content, use_multipart=False),
                    refused="(?i)(unsupported|not ?implemented|not ?supported).*checksum|checksum.*not (impl|supp)",
                    config={key: value for key, value in self._config.items() if key != "checksum_algorithm"},
                )

    async def delete(self, keys: Iterable[str]) -> None:
        """Delete the objects that exist among these: 1,000 to a request in S3, and 256 in Azure."""
        self._require_writable()
        unique = list(dict.fromkeys(keys))
        with self._as_refusal():
            # GCS's XML API has no bulk request, and a claim's time limit is for each file.
            if unique and client_settings.scheme(self.spec) in ("s3", "az"):
                # obstore stops at the first missing object, and leaves the fate of the rest unknown.
                with self._suppress_not_found():
                    return await self._with_s3_fallback(
                        lambda: self._store.delete_async(unique),
                        refused="NotImplemented|MethodNotAllowed|501 Not Implemented|invalid DeleteObjects response",
                        config=self._config | {"disable_bulk_delete": "true"},
                    )
                if len(unique) == 1:
                    return
            for start in range(0, len(unique), _DELETES_AT_ONCE):
                deletes = map(self._delete_one, unique[start : start + _DELETES_AT_ONCE])
                for error in filter(None, await asyncio.gather(*deletes, return_exceptions=True)):
                    raise error

    async def _delete_one(self, key: str) -> None:
        with self._suppress_not_found():
            await self._with_timeout(self._store.delete_async(key))

    async def _with_s3_fallback(
        self, request: Callable[[], Awaitable[None]], refused: str, config: dict[str, str]
    ) -> None:
        """Make a request. If an imitation of S3 lacks a feature that it uses, go on with `config` instead."""
        from obstore.exceptions import BaseError

        before = self._config
        try:
            await request()
        except BaseError as error:
            if (
                client_settings.scheme(self.spec) != "s3"
                or config == before
                or not re.search(refused, str(error))
            ):
                raise
            self._config = config
            self._store = self._connect()
            await request()

    async def files(self, prefix: str) -> dict[str, Entry]:
        """Return every object below a folder, by its path from there. A file system's own are left out."""
        found: dict[str, Entry] = {}
        with self._as_refusal():
            if self.folder:
                listed = await self._on_claim(claim.files, self.folder / prefix, _is_foreign)
                return {
                    path: Entry(status.st_size, datetime.fromtimestamp(status.st_mtime, UTC))
                    for path, status in listed.items()
                }
            async for page in self._store.list(prefix or None, chunk_size=1000):
                for entry in page:
                    path = _below(prefix, entry["path"])
                    if not any(map(_is_foreign, path.split("/"))):
                        found[path] = Entry(entry["size"], entry["last_modified"])
        if not found:
            await self._require_protocol()
        return found

    async def children(self, prefix: str) -> list[str]:
        """Return the sorted names of the folders and files in a folder. A file system's own are left out.

        Some servers go on listing a folder that was emptied.
        """
        with self._as_refusal():
            if self.folder:
                names = await self._on_claim(claim.names, self.folder / prefix)
            else:
                found = await self._store.list_with_delimiter_async(prefix or None)
                paths = [*found["common_prefixes"], *(entry["path"] for entry in found["objects"])]
                names = [_below(prefix, path) for path in paths]
        if not names:
            await self._require_protocol()
        return sorted({name for name in names if not _is_foreign(name)})

    async def _require_protocol(self) -> None:
        """Refuse a server that answers every path, such as a web console: obstore reads its page as an empty list."""
        if not self._speaks_its_protocol and await self.get(_NO_SUCH_OBJECT) is not None:
            raise Refusal(
                f"The store {self.name} cannot be used: its endpoint answers like a web site, and not "
                "like an object store. Check the endpoint's host and port."
            )
        self._speaks_its_protocol = True

    async def _on_claim(self, function: Callable[..., T], *arguments: Any) -> T:
        return await self._with_timeout(threads.on_claim(function, *arguments))

    async def _with_timeout(self, request: Awaitable[T]) -> T:
        return await with_claim_timeout(self.spec, request)

    def _require_writable(self) -> None:
        if self.spec.read_only:
            raise Refusal(f"The store {self.name} is readOnly.")

    @contextlib.contextmanager
    def _suppress_not_found(self) -> Iterator[None]:
        """Suppress the error for a missing object, but not the one for a missing bucket."""
        from obstore.exceptions import GenericError

        try:
            yield
        except FileNotFoundError as error:
            if re.search(store_errors.NO_BUCKET, str(error)):
                raise
        except GenericError as error:
            if not (
                self.folder and re.search("NotADirectory|FilesystemLoop", str(error))
            ):  # Not through folders.
                raise

    @contextlib.contextmanager
    def _as_refusal(self) -> Iterator[None]:
        from obstore.exceptions import BaseError

        try:
            yield
        except (BaseError, OSError, ValueError) as error:
            text = str(error)
            message = store_errors.explain(self.name, text, self.secret.values())
            if client_settings.lacks_identity(self.spec, self.secret):
                message += store_errors.NO_IDENTITY
            denied = re.search("Permission denied|<Code>AccessDenied<", text)
            raise (Denied if denied else Refusal)(message) from None


def _below(prefix: str, path: str) -> str:
    """Return a listed path from its folder. It is "" for the empty object by which a console marks that folder."""
    return f"{path}/".removeprefix(f"{prefix}/").rstrip("/")


def _is_foreign(name: str) -> bool:
    """Return whether a name is one that Pilotage never writes, and that may not even be readable."""
    return not name or not name.isprintable() or bool(_SYSTEM_NAME.match(name))


async def with_claim_timeout(spec: StoreSpec, request: Awaitable[T]) -> T:
    """Await a request, with a time limit if the store is a claim.

    A file system can hang for good, and would hold up every later backup. obstore limits the other stores.
    """
    try:
        async with asyncio.timeout(TIMEOUT.total_seconds() if spec.claim else None) as limit:
            return await request
    except TimeoutError:
        if not limit.expired():
            raise
        raise Refusal(f"The store on the claim {spec.claim} cannot be used: it does not answer.") from None
