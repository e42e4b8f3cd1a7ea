"""Writing to one site: only the hub's own objects, and only when they differ."""

import contextlib
from collections.abc import Mapping

from pilotage.api import operation
from pilotage.api.federation import COPY, SITE_LABEL
from pilotage.api.schema import Json, Kind
from pilotage.controller.applied_hash import stamp_of, stamped, within
from pilotage.controller.result import Wait
from pilotage.federation.adapters import trust_secret
from pilotage.federation.link import Link
from pilotage.federation.references import Reference
from pilotage.kube.client import ApiError, Kube


class SiteWriter:
    """For one resource on one site. It outlives the pass, to remember how the last write went."""

    def __init__(self, namespace: str, name: str) -> None:
        self._namespace, self._name, self._manager = namespace, name, f"pilotage-hub-{name}"[:128]
        self._settled: dict[
            Reference, object
        ] = {}  # The server may write a value another way than it was given.
        self._stranger: Reference | None = None
        self.refusal: Wait | None = None
        self.request = ""

    async def deliver(
        self, link: Link, kind: Kind, body: Json, fallback: Json | None, references: Mapping[Reference, Json]
    ) -> None:
        if not (kube := link.kube):
            raise ApiError(0, "the site has just gone")
        try:
            found = link.copy(kind, self._namespace, self._name) or await self._get(kube, kind, self._name)
            if found and not _ours(found, link):
                return self.clash(kind, self._name)
            # Its references goes first, and is then given to the copy, so that it is deleted with it.
            for key, each in references.items() if not found else ():
                if not await self._carry(kube, key, each, []):
                    return self.clash(*key)
            if not found or not found["metadata"].get("deletionTimestamp"):
                link.keep(kind, found := await self._ensure(kube, kind, body, found))
                owner = _typed(kind) | {"name": self._name, "uid": found["metadata"]["uid"]}
                for key, each in references.items():
                    await self._carry(kube, key, each, [owner])
            self.refusal = None
        except ApiError as error:
            if error.code in (0, 409):
                raise
            if fallback:
                await self.deliver(link, kind, fallback, None, references)
            self.refusal = Wait("SiteRefuses", f"The site refuses it: {error}")

    async def inspect(self, link: Link) -> None:
        """Forget a clash once the stranger's object is gone."""
        with contextlib.suppress(ApiError):
            if link.kube and self._stranger:
                found = await self._get(link.kube, *self._stranger)
                if not found or _ours(found, link):
                    self.refusal = self._stranger = None

    async def remove(self, link: Link, kind: Kind) -> None:
        if link.kube and (found := link.copy(kind, self._namespace, self._name)):
            metadata = found["metadata"]
            if not metadata.get("deletionTimestamp"):
                await link.kube.delete(
                    kind,
                    self._namespace,
                    self._name,
                    uid=metadata["uid"],
                    version=metadata["resourceVersion"],
                )

    async def order(self, link: Link, body: Json) -> None:
        """A DatabaseOperation, once."""
        if not (kube := link.kube):
            return
        name = body["metadata"]["name"]
        try:
            found = await self._get(kube, operation.KIND, name) or await kube.create(operation.KIND, body)
        except ApiError as error:
            self.request = f"The site refuses the DatabaseOperation {name}: {error}"
        else:
            status = found.get("status", {})
            again = f" Delete the DatabaseOperation {name} there, to try again." * (
                status.get("phase") == "Failed"
            )
            self.request = status.get("message", "") + again

    def clash(self, kind: Kind, name: str) -> None:
        self._stranger = kind, name
        self.refusal = Wait(
            "NameClash", f"The {kind.name} {name} there is not the hub's, so it is left alone."
        )

    async def _carry(self, kube: Kube, key: Reference, source: Json, owners: list[Json]) -> bool:
        """A site's own object of that name is left alone, and used. False where that will not do."""
        kind, name = key
        found = await self._get(kube, kind, name)
        if found and found["metadata"].get("labels", {}).get(COPY) != "luggage":
            return name != trust_secret(self._name) or found.get("data") == source.get("data")
        metadata = {
            "name": name,
            "namespace": self._namespace,
            "labels": {COPY: "luggage"},
            "ownerReferences": owners,
        }
        content: Json = {field: source[field] for field in ("type", "data", "binaryData") if field in source}
        await self._ensure(kube, kind, stamped(kind, {"metadata": metadata, **content}), found)
        return True

    async def _ensure(self, kube: Kube, kind: Kind, body: Json, found: Json | None) -> Json:
        key = kind, body["metadata"]["name"]
        if found:
            settled = self._settled.get(key) == (_version(found), body)
            if settled or (stamp_of(found) == stamp_of(body) and within(body, found | _typed(kind))):
                return found
        precondition = {"uid": found["metadata"]["uid"]} if found else {}
        written = await kube.apply(
            kind, body | {"metadata": body["metadata"] | precondition}, manager=self._manager
        )
        self._settled[key] = _version(written), body
        return written

    async def _get(self, kube: Kube, kind: Kind, name: str) -> Json | None:
        return await kube.get(kind, self._namespace, name)


def _ours(found: Json, link: Link) -> bool:
    labels: dict[str, str] = found["metadata"].get("labels", {})
    return (labels.get(COPY), labels.get(SITE_LABEL)) == ("copy", link.name)


def _version(body: Json) -> object:
    """What changes with any edit, and not with a status."""
    metadata = body["metadata"]
    edits = metadata.get("generation") or metadata["resourceVersion"]
    return metadata["uid"], edits, metadata.get("labels"), metadata.get("annotations")


def _typed(kind: Kind) -> Json:
    return {"apiVersion": kind.api_version, "kind": kind.name}
