"""Writes to one site. The hub changes only its own objects there, and only when they differ."""

import contextlib
from collections.abc import Mapping

from pilotage.api import operation
from pilotage.api.federation import COPY, REFERENCED, SITE_LABEL, TRUST_ID
from pilotage.api.reasons import Reason
from pilotage.api.schema import Json, Kind
from pilotage.controller.applied_hash import hash_of, is_subset, with_hash
from pilotage.controller.result import Wait
from pilotage.federation.adapters import trust_secret
from pilotage.federation.link import Link
from pilotage.federation.references import Reference
from pilotage.federation.trust import trust_id
from pilotage.kube.client import ApiError, Kube


class SiteWriter:
    """Write one resource's copy to one site, and remember the last failure between reconciliations."""

    def __init__(self, namespace: str, name: str) -> None:
        self._namespace = namespace
        self._name = name
        self._manager = f"pilotage-hub-{name}"[:128]
        # What was last applied, and the version that it gave. The API server may normalise a value, so a
        # comparison of content alone could find a difference for ever.
        self._settled: dict[Reference, object] = {}
        self._clashing: Reference | None = None  # Someone else's object under a name that the hub needs.
        self.refusal: Wait | None = None  # Why the last write failed.
        self.request = ""  # How the last DatabaseOperation that was created there stands.

    async def deliver(
        self, link: Link, kind: Kind, body: Json, fallback: Json | None, references: Mapping[Reference, Json]
    ) -> None:
        """Apply the copy and its references. If the site rejects it, set `refusal` and apply `fallback` instead.

        Raises ApiError if the site does not answer or the write conflicts, since a retry may succeed.
        """
        if not (kube := link.kube):
            raise ApiError(0, "the site has just gone")
        try:
            found = link.copy(kind, self._namespace, self._name) or await self._get(kube, kind, self._name)
            if found and not _is_own_copy(found, link):
                return self.clash(kind, self._name)
            # References are created before the copy, and then owned by it, so that they are deleted with it.
            if not found:
                for key, source in references.items():
                    if not await self._copy_reference(kube, key, source, []):
                        return self.clash(*key)
            refusal = None
            if not found or not found["metadata"].get("deletionTimestamp"):
                found = await self._ensure(kube, kind, body, found)
                link.keep(kind, found)
                owner = _type_meta(kind) | {"name": self._name, "uid": found["metadata"]["uid"]}
                for key, source in references.items():
                    try:
                        await self._copy_reference(kube, key, source, [owner])
                    except _OtherTrust as other:
                        refusal = other.why
            self.refusal = refusal
        except _OtherTrust as other:
            self.refusal = other.why
        except ApiError as error:
            if error.code in (0, 409):
                raise
            if fallback:
                await self.deliver(link, kind, fallback, None, references)
            self.refusal = Wait(Reason.SITE_REFUSES, f"The site refuses it: {error}")

    async def inspect(self, link: Link) -> None:
        """Forget a name clash once the other object is gone."""
        with contextlib.suppress(ApiError):
            if link.kube and self._clashing:
                found = await self._get(link.kube, *self._clashing)
                if not found or _is_own_copy(found, link):
                    self.refusal = self._clashing = None

    async def remove(self, link: Link, kind: Kind) -> None:
        """Delete the copy, unless it has changed since it was cached."""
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
        """Create a DatabaseOperation on the site unless it exists, and note in `request` how it stands."""
        if not (kube := link.kube):
            return
        name = body["metadata"]["name"]
        try:
            found = await self._get(kube, operation.KIND, name) or await kube.create(operation.KIND, body)
        except ApiError as error:
            self.request = f"The site refuses the DatabaseOperation {name}: {error}"
        else:
            status = found.get("status", {})
            self.request = status.get("message", "")
            if status.get("phase") == "Failed":
                self.request += f" Delete the DatabaseOperation {name} there, to try again."

    def clash(self, kind: Kind, name: str) -> None:
        """Record that the site has an object of this name that is not the hub's."""
        self._clashing = kind, name
        self.refusal = Wait(
            Reason.NAME_CLASH, f"The {kind.name} {name} there is not the hub's, so it is left alone."
        )

    async def _copy_reference(self, kube: Kube, key: Reference, source: Json, owners: list[Json]) -> bool:
        """Copy a Secret or ConfigMap to the site. If the site has its own of that name, that one is used.

        Returns False if the site's own will not do: it is the trustSecret, and has other content.
        Raises _OtherTrust if the site has a trustSecret that a hub copied there before this one was made.
        """
        kind, name = key
        found = await self._get(kube, kind, name)
        if found and found["metadata"].get("labels", {}).get(COPY) != REFERENCED:
            return name != trust_secret(self._name) or found.get("data") == source.get("data")
        made_as = trust_id(source) if name == trust_secret(self._name) else ""
        if found and made_as not in ("", trust_id(found)) and found.get("data") != source.get("data"):
            raise _OtherTrust(name)
        metadata: Json = {
            "name": name,
            "namespace": self._namespace,
            "labels": {COPY: REFERENCED},
            "ownerReferences": owners,
        }
        if made_as:
            metadata["annotations"] = {TRUST_ID: made_as}
        content: Json = {field: source[field] for field in ("type", "data", "binaryData") if field in source}
        await self._ensure(kube, kind, with_hash(kind, {"metadata": metadata, **content}), found)
        return True

    async def _ensure(self, kube: Kube, kind: Kind, body: Json, found: Json | None) -> Json:
        """Apply `body` unless `found` already matches it, and return the object as the site has it."""
        key = kind, body["metadata"]["name"]
        if found:
            settled = self._settled.get(key) == (_edit_version(found), body)
            if settled or (hash_of(found) == hash_of(body) and is_subset(body, found | _type_meta(kind))):
                return found
        precondition = {"uid": found["metadata"]["uid"]} if found else {}
        written = await kube.apply(
            kind, body | {"metadata": body["metadata"] | precondition}, manager=self._manager
        )
        self._settled[key] = _edit_version(written), body
        return written

    async def _get(self, kube: Kube, kind: Kind, name: str) -> Json | None:
        return await kube.get(kind, self._namespace, name)


class _OtherTrust(Exception):
    """A site has another trust Secret than the hub, as when it joins a restored hub that has made a new one."""

    def __init__(self, name: str) -> None:
        self.why = Wait(
            Reason.TRUST_SECRET_DIFFERS,
            f"The Secret {name} there is not the one that the hub made, so it is left alone. "
            "Put it in place of the hub's, or delete it there to have the hub's copied.",
        )


def _is_own_copy(found: Json, link: Link) -> bool:
    labels: dict[str, str] = found["metadata"].get("labels", {})
    return (labels.get(COPY), labels.get(SITE_LABEL)) == ("copy", link.name)


def _edit_version(body: Json) -> object:
    """Return a value that changes with any edit of the object, but not with its status."""
    metadata = body["metadata"]
    edits = metadata.get("generation") or metadata["resourceVersion"]
    return metadata["uid"], edits, metadata.get("labels"), metadata.get("annotations")


def _type_meta(kind: Kind) -> Json:
    return {"apiVersion": kind.api_version, "kind": kind.name}
