"""Taking one member's part of a backup. Whoever finds every part in the store writes the manifest."""

import hashlib
from datetime import UTC, datetime

from pilotage.api import times, units
from pilotage.api.restore import Manifest, Share
from pilotage.backup.pilot.copier import Copier, Job
from pilotage.errors import Refusal
from pilotage.store import pieces
from pilotage.store.shelf import Part, sealed


async def take(copier: Copier, job: Job) -> Manifest | None:
    shelf, order = job.shelf, job.order
    await shelf.ids()  # A store that cannot be used is found before the server is troubled.
    copy = await copier.take(job)
    part = Part(
        version=copy.version,
        files=tuple(job.files),
        shared=job.shared,
        size=job.progress.total,
        uploaded=job.progress.uploaded,
        summary=copy.summary,
        details=copy.details,
    )
    await shelf.bucket.put(shelf.part_key(order.id, job.member), sealed(part))
    there = await shelf.bucket.children(f"{shelf.folder(order.id)}/parts")
    return await _seal(job) if all(f"{name}.json" in there for name in order.members) else None


async def _seal(job: Job) -> Manifest:
    shelf, order, shares, versions = job.shelf, job.order, [], []
    present = await pieces.whole(shelf.bucket, shelf.pieces(order.id, job.shared))
    for member in sorted(order.members):
        key = shelf.part_key(order.id, member)
        content = await shelf.bucket.get(key) or b""
        share = Share(member=member, sha256=hashlib.sha256(content).hexdigest())
        part = await shelf.part(order.id, share)
        for file in part.files:
            if not all(pieces.name(each) in present for each in file.pieces):
                raise Refusal(f"A piece of {file.path} was sent, and is not in the store.")
        versions.append(part.version)
        shares.append(
            Share(
                member=member,
                sha256=share.sha256,
                size=part.size,
                uploaded=part.uploaded,
                details=part.summary,
            )
        )
    manifest = Manifest(
        id=order.id,
        name=order.name,
        lineage=shelf.lineage,
        version=max(versions, key=units.version),
        started=order.started,
        finished=times.text(datetime.now(UTC)),
        shares=tuple(shares),
        spec=order.spec,
    )
    await shelf.bucket.put(shelf.manifest_key(order.id), sealed(manifest))
    return manifest
