"""Taking one member's part of a backup. Whoever finds every part in the store writes the manifest."""

import hashlib
from datetime import UTC, datetime

from pilotage.api import times, units
from pilotage.api.restore import Manifest, Share
from pilotage.backup.pilot.driver import BackupDriver, Job
from pilotage.backup.repository import pieces
from pilotage.backup.repository.repository import Part, sealed
from pilotage.errors import Refusal


async def take(driver: BackupDriver, job: Job) -> Manifest | None:
    repository, order = job.repository, job.order
    await repository.ids()  # A store that cannot be used is found before the server is troubled.
    copy = await driver.take(job)
    part = Part(
        version=copy.version,
        files=tuple(job.files),
        shared=job.shared,
        size=job.progress.total,
        uploaded=job.progress.uploaded,
        summary=copy.summary,
        details=copy.details,
    )
    await repository.bucket.put(repository.part_key(order.id, job.member), sealed(part))
    there = await repository.bucket.children(f"{repository.folder(order.id)}/parts")
    return await _seal(job) if all(f"{name}.json" in there for name in order.members) else None


async def _seal(job: Job) -> Manifest:
    repository, order, shares, versions = job.repository, job.order, [], []
    present = await pieces.whole(repository.bucket, repository.pieces(order.id, job.shared))
    for member in sorted(order.members):
        key = repository.part_key(order.id, member)
        content = await repository.bucket.get(key) or b""
        share = Share(member=member, sha256=hashlib.sha256(content).hexdigest())
        part = await repository.part(order.id, share)
        for file in part.files:
            if not all(pieces.name(digest) in present for digest in file.pieces):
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
        lineage=repository.lineage,
        version=max(versions, key=units.version),
        started=order.started,
        finished=times.text(datetime.now(UTC)),
        shares=tuple(shares),
        spec=order.spec,
    )
    await repository.bucket.put(repository.manifest_key(order.id), sealed(manifest))
    return manifest
