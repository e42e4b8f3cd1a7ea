"""Reads and writes the objects in a BackupStore.

Every failure is a Refusal that names its cause and holds no credential.
"""

import asyncio
import contextlib
import os
import re
import secrets
import ssl
from collections.abc import Awaitable, Iterable, Iterator, Mapping
from datetime import datetime, timedelta
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

from pilotage.api.backup import StoreSpec
from pilotage.api.pod import claim_path
from pilotage.backup.repository import threads
from pilotage.errors import Refusal
from pilotage.pilot import durable

T = TypeVar("T")
_RETRY_TIMEOUT = timedelta(seconds=45)  # For a server that is away.
TIMEOUT = timedelta(minutes=5)  # For one request.
# The keys of a credentials Secret, and obstore's names for them. No other key is read.
CREDENTIALS = {
    "s3": {
        "AWS_ACCESS_KEY_ID": "access_key_id",
        "AWS_SECRET_ACCESS_KEY": "secret_access_key",
        "AWS_SESSION_TOKEN": "session_token",
    },
    "gs": {"GOOGLE_SERVICE_ACCOUNT_KEY": "service_account_key"},
    "az": {
        "AZURE_STORAGE_ACCOUNT_NAME": "account_name",
        "AZURE_STORAGE_ACCOUNT_KEY": "account_key",
        "AZURE_STORAGE_SAS_KEY": "sas_key",
    },
}
_NO_BUCKET = "NoSuchBucket|ContainerNotFound"
# Patterns in the text of an error, and what they mean.
_CAUSES = {
    _NO_BUCKET: "its bucket does not exist",
    "InvalidAccessKeyId|SignatureDoesNotMatch|AuthenticationFailed|401 Unauthorized": "it refuses the credentials",
    "AccessDenied|403 Forbidden": "it denies access: check the credentials, and the bucket's name",
    "No space left|[Qq]uota|507 Insufficient|StorageFull": "it is full",
    "[Cc]onnection refused|dns error|timed out|error sending request": "it does not answer",
}


class Entry(NamedTuple):
    """The size and modification time of one object."""

    size: int
    modified: datetime


class Bucket:
    """An open BackupStore: S3, GCS, Azure, or a mounted claim. `secret` is its credentials Secret's content."""

    def __init__(self, spec: StoreSpec, secret: Mapping[str, bytes]) -> None:
        self.spec, self.secret = spec, secret
        self.name = spec.url or f"on the claim {spec.claim}"
        self.folder = Path(claim_path(spec.claim)) if spec.claim else None
        if self.folder and not self.folder.is_dir():
            raise Refusal(
                f"The claim {spec.claim} is not mounted in this pod: "
                "delete the pod, so that it is created again with the claim."
            )
        with self._as_refusal():
            self._store = self._connect()

    def _connect(self) -> Any:
        from obstore import store  # Large, and most pilots never need it.

        spec = self.spec
        if self.folder:
            return store.LocalStore(self.folder, automatic_cleanup=True)
        scheme = spec.url.partition(":")[0]
        names = CREDENTIALS[scheme]
        config = {names[key]: self.secret[key].decode().strip() for key in names.keys() & self.secret.keys()}
        if spec.credentials_secret and not config:
            raise Refusal(f"The Secret {spec.credentials_secret} has none of the keys {', '.join(names)}.")
        if scheme == "s3":
            config["region"] = spec.region or "us-east-1"
        if spec.endpoint:
            config["base_url" if scheme == "gs" else "endpoint"] = spec.endpoint.rstrip("/")
        client: Any = {"allow_http": spec.endpoint.startswith("http:"), "timeout": TIMEOUT}
        # The pilot's own roots, since a database's image may have none.
        roots = Path(ssl.get_default_verify_paths().cafile or os.devnull).read_bytes()
        client["root_certificate"] = self.secret.get("ca.crt", roots)
        retries: Any = {"max_retries": 20, "retry_timeout": _RETRY_TIMEOUT}
        opener: Any = store.from_url
        return opener(spec.url.rstrip("/"), config=config, client_options=client, retry_config=retries)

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
                await self._with_timeout(threads.on_claim(_write, self.folder, self.folder / key, content))
            else:
                await self._store.put_async(key, content, use_multipart=False)

    async def delete(self, keys: Iterable[str]) -> None:
        """Delete the objects that exist among these."""
        self._require_writable()
        with self._as_refusal():
            for key in keys:
                with self._suppress_not_found():
                    await self._with_timeout(self._store.delete_async(key))

    async def files(self, prefix: str) -> dict[str, Entry]:
        """Return every object below a folder, by its path from there."""
        found = []
        with self._as_refusal():
            pages = aiter(self._store.list(prefix, chunk_size=1000))
            while page := await self._with_timeout(anext(pages, None)):
                found += page
        return {
            entry["path"].removeprefix(f"{prefix}/"): Entry(entry["size"], entry["last_modified"])
            for entry in found
        }

    async def children(self, prefix: str) -> list[str]:
        """Return the sorted names of the folders and files in a folder.

        Some servers go on listing a folder that was emptied.
        """
        with self._as_refusal():
            found = await self._with_timeout(self._store.list_with_delimiter_async(prefix or None))
        paths = [*found["common_prefixes"], *(entry["path"] for entry in found["objects"])]
        return sorted(path.rstrip("/").rpartition("/")[2] for path in paths)

    async def _with_timeout(self, request: Awaitable[T]) -> T:
        return await with_claim_timeout(self.spec, request)

    def _require_writable(self) -> None:
        if self.spec.read_only:
            raise Refusal(f"The store {self.name} is readOnly.")

    @contextlib.contextmanager
    def _suppress_not_found(self) -> Iterator[None]:
        """Suppress the error for a missing object, but not the one for a missing bucket."""
        try:
            yield
        except FileNotFoundError as error:
            if re.search(_NO_BUCKET, str(error)):
                raise

    @contextlib.contextmanager
    def _as_refusal(self) -> Iterator[None]:
        from obstore.exceptions import BaseError

        try:
            yield
        except (BaseError, OSError, ValueError) as error:
            raise Refusal(self._explanation(str(error))) from None

    def _explanation(self, text: str) -> str:
        """Turn the text of an error into a message for the user, with the credentials masked."""
        for value in filter(None, map(bytes.strip, self.secret.values())):
            text = text.replace(value.decode(errors="replace"), "***")
        cause = next((f": {words}" for pattern, words in _CAUSES.items() if re.search(pattern, text)), "")
        # A server's own words come last, after the request, whose query may hold a signature.
        own = re.search(r"<Message>(.*?)</Message>", text, re.DOTALL)
        detail = own[1] if own else re.sub(r"\?\S*", "", text.partition("\n")[0])
        return f"The store {self.name} cannot be used{cause} ({detail[-300:].rstrip('.')})."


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


def _write(root: Path, path: Path, content: bytes) -> None:
    """Write a file on a claim and sync it, with any new folders. obstore would not sync it."""
    new = [parent for parent in path.parents if parent.is_relative_to(root) and not parent.exists()]
    path.parent.mkdir(parents=True, exist_ok=True)
    for folder in new:
        durable.sync(folder.parent)
    durable.write(path, content, f".{secrets.token_hex(4)}")
